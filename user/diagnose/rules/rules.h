/*
 * The diagnosis. A rule looks at the scene, and either explains it or returns false having said
 * nothing. The table below orders them; the first to explain wins.
 *
 * A wrong cause is worse than none: a rule states what it saw, and words the rest as likely.
 */
#pragma once

#include "diagnose/wording.h"

/* Fills in the report's cause, fault address and listing. */
void rules_apply(struct report *report, const struct address_space *space,
		 const struct stack *stack, struct module *const *modules);

/*
 * The functions are in signal.c and oom.c (the process was ended from outside), abort.c and exit.c
 * (it ended itself), heap.c (the allocator did), file.c and storage.c (a file failed it), cpu.c (an
 * instruction could not run), and stack.c, unmapped.c, memory.c and wild.c (a bad address).
 * explain_by_runtime() asks each runtime about the kind on its line.
 */
#define RULES(X)                                                  \
	X(CAUSE_SECCOMP, explain_seccomp)                         \
	X(CAUSE_OOM_KILL, explain_oom_kill)                       \
	X(CAUSE_PANIC, explain_by_runtime)                        \
	X(CAUSE_FAILED_EXIT, explain_failed_exit)                 \
	X(CAUSE_STACK_SMASHING, explain_stack_protector)          \
	X(CAUSE_HEAP_CORRUPTION, explain_heap_corruption)         \
	X(CAUSE_ASSERTION, explain_assertion)                     \
	X(CAUSE_UNCAUGHT_EXCEPTION, explain_by_runtime)           \
	X(CAUSE_ABORT, explain_abort)                             \
	X(CAUSE_KILLED, explain_killed)                           \
	X(CAUSE_MAPPED_FILE_TRUNCATED, explain_short_library)     \
	X(CAUSE_LIBRARY_OVERWRITTEN, explain_overwritten_library) \
	X(CAUSE_STORAGE_FULL, explain_storage_full)               \
	X(CAUSE_MAPPED_FILE_TRUNCATED, explain_truncated_file)    \
	X(CAUSE_UNKNOWN, explain_bus_error)                       \
	X(CAUSE_DIVIDE_ERROR, explain_divide_error)               \
	X(CAUSE_HEAP_CORRUPTION, explain_musl_heap_check)         \
	X(CAUSE_TRAP, explain_musl_trap)                          \
	X(CAUSE_TRAP, explain_trap)                               \
	X(CAUSE_ILLEGAL_INSTRUCTION, explain_illegal_instruction) \
	X(CAUSE_MISALIGNED_ACCESS, explain_misaligned_access)     \
	X(CAUSE_WILD_POINTER, explain_tag_mismatch)               \
	X(CAUSE_STACK_OVERFLOW, explain_stack_overflow)           \
	X(CAUSE_HEAP_CORRUPTION, explain_fault_in_allocator)      \
	X(CAUSE_HEAP_CORRUPTION, explain_fault_in_musl_allocator) \
	X(CAUSE_LIBRARY_UNLOADED, explain_unloaded_library)       \
	X(CAUSE_USE_AFTER_UNMAP, explain_use_after_unmap)         \
	X(CAUSE_STACK_SMASHING, explain_bad_return)               \
	X(CAUSE_WILD_JUMP, explain_refused_jump)                  \
	X(CAUSE_NULL_CALL, explain_null_call)                     \
	X(CAUSE_EXECUTE_NON_EXECUTABLE, explain_non_executable)   \
	X(CAUSE_WRITE_TO_READ_ONLY, explain_read_only)            \
	X(CAUSE_POISONED_POINTER, explain_poisoned_pointer)       \
	X(CAUSE_NULL_DEREFERENCE, explain_null_dereference)       \
	X(CAUSE_TEXT_AS_POINTER, explain_text_pointer)            \
	X(CAUSE_WILD_JUMP, explain_wild_jump)                     \
	X(CAUSE_WILD_POINTER, explain_wild_pointer)               \
	X(CAUSE_UNKNOWN, explain_nothing)

#define DECLARE_RULE(kind, function) bool function(struct scene *scene);
RULES(DECLARE_RULE)
#undef DECLARE_RULE

/* These add evidence to whatever the cause is, and may put better advice in place of the rule's. */
void remark_last_words(struct scene *scene);	   /* output.c */
void remark_generated_code(struct scene *scene);   /* cpu.c */
void remark_bad_free(struct scene *scene);	   /* heap.c */
void remark_other_threads(struct scene *scene);	   /* threads.c */
void remark_failed_handler(struct scene *scene);   /* stack.c */
void remark_modified_library(struct scene *scene); /* file.c */
void remark_related_events(struct scene *scene);   /* related_events.c */
void remark_armed_code(struct scene *scene);	   /* armed_code.c */

/* What one file's rules ask of another's. */
#define FREEING_FUNCTIONS "free cfree __libc_free realloc __libc_realloc"
bool is_past_end(const struct scene *scene, const struct snapshot_file *file); /* storage.c */
bool overran_into_read_only(const struct scene *scene);			       /* memory.c */
bool is_freeing(const struct scene *scene);				       /* heap.c */
bool musl_found_canary_changed(const struct scene *scene);		       /* heap.c */
