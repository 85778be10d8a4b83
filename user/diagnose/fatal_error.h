/* A death with no signal, which a runtime reported: see runtime/fatal.h. */
#pragma once

#include "diagnose/wording.h"
#include "runtime/fatal.h"

/*
 * The report has the last fatal call's frames, and `space` its memory. If a runtime says that this
 * was the death, fills in the cause and may replace the frames.
 */
bool fatal_error_explain(struct report *report, const struct address_space *space,
			 const struct stack *stack, struct module *const *modules);

/* These are for a runtime's read(). */

/* Where the last fatal call before `end`, or of all, wrote that prefix; or NULL. */
const char *fatal_last_mark(const struct scene *scene, const char *prefix, const char *end);
/* The innermost frame of the last fatal call that is a script's, or NULL. */
const struct frame *fatal_script_frame(const struct scene *scene);
/* Unwinds a thread as it was at the exit. The stack stays empty if it had ended by then. */
void fatal_stack_at_exit(const struct scene *scene, uint32_t tid, struct stack *stack);
/* Unwinds the thread of the last fatal call as it was then, if its stack was copied. */
void fatal_stack_at_call(const struct scene *scene, struct stack *stack);
/* Appends a frame. Any part may be NULL. */
void fatal_add_frame(struct fatal_error *error, enum language language, const char *function,
		     const char *file, const char *line);
/* Prepares to read the heap of the process's interpreter of that language. NULL if it cannot. */
const struct interpreter *fatal_open_heap(const struct scene *scene, enum language language,
					  struct script_thread *thread);
