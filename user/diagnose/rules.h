/*
 * The diagnosis. A rule looks at the scene, and either explains it or returns false having said
 * nothing. The table in rules.c orders them; the first to explain wins.
 *
 * A wrong cause is worse than none: a rule states what it saw, and words the rest as likely.
 */
#pragma once

#include "diagnose/wording.h"

/* Fills in the report's cause, fault address and listing. */
void rules_apply(struct report *report, const struct address_space *space,
		 const struct stack *stack, struct module *const *modules);

/* rules_signal.c: the process was ended from outside. */
bool explain_seccomp(struct scene *scene);
bool explain_oom_kill(struct scene *scene);
bool explain_killed(struct scene *scene);

/* rules_abort.c: it ended itself. */
bool explain_panic(struct scene *scene);
bool explain_stack_protector(struct scene *scene);
bool explain_heap_corruption(struct scene *scene);
bool explain_assertion(struct scene *scene);
bool explain_uncaught_exception(struct scene *scene);
bool explain_abort(struct scene *scene);

/* rules_file.c: a file changed under it. */
bool explain_overwritten_library(struct scene *scene);
bool explain_truncated_file(struct scene *scene);
bool explain_unloaded_library(struct scene *scene);

/* rules_cpu.c: an instruction could not run. */
bool explain_divide_error(struct scene *scene);
bool explain_trap(struct scene *scene);
bool explain_illegal_instruction(struct scene *scene);
bool explain_misaligned_access(struct scene *scene);

/* rules_memory.c: a bad address. */
bool explain_stack_overflow(struct scene *scene);
bool explain_bad_return(struct scene *scene);
bool explain_null_call(struct scene *scene);
bool explain_non_executable(struct scene *scene);
bool explain_read_only(struct scene *scene);
bool explain_poisoned_pointer(struct scene *scene);
bool explain_null_dereference(struct scene *scene);
bool explain_text_pointer(struct scene *scene);
bool explain_wild_jump(struct scene *scene);
bool explain_wild_pointer(struct scene *scene);

/* These add evidence to whatever the cause is. */
void remark_modified_library(struct scene *scene); /* rules_file.c */
void remark_related_events(struct scene *scene);   /* related_events.c */
void remark_armed_code(struct scene *scene);	   /* armed_code.c */
