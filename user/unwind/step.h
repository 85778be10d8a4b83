/* For the unwinder, and runtimes that help it: the ways to step from a frame to its caller. */
#pragma once

#include "unwind/unwind.h"

#define WORD sizeof(uint64_t)
#define STACK_ALIGNMENT 16

/* How a step ended: this, or an enum stack_end. */
#define STEPPED (-1)

/* step.c: by unwind tables or the code's conventions. It sets the frame's cfa and signal_frame. */
int step_without_guessing(const struct address_space *space, struct stack_frame *frame,
			  struct stack_frame *caller);
bool step_by_frame_pointer(const struct address_space *space, const struct stack_frame *frame,
			   struct stack_frame *caller);
bool step_by_top_of_stack(const struct address_space *space, const struct stack_frame *frame,
			  struct stack_frame *caller);
/* For the frame that a signal handler returns to. */
bool step_through_signal(const struct address_space *space, struct stack_frame *frame,
			 struct stack_frame *caller);
/* Sets the caller's pc and sp from the registers at a function's entry or return. */
bool step_undo_call(const struct address_space *space, const struct registers *regs,
		    struct stack_frame *caller);
/* The same for a return address that is in the stack at `slot`. */
void step_return_through(const struct address_space *space, uint64_t slot, uint64_t return_address,
			 struct stack_frame *caller);

/* guess.c: for when the above failed with `result`, or found an implausible caller. */
bool step_by_guessing(const struct address_space *space, const struct stack_frame *frame,
		      int result, struct stack_frame *caller);

/* Whether this is the code that a signal handler returns to, which follows no call. */
bool step_is_signal_return(const struct address_space *space, uint64_t pc);
/* Whether it is that, or follows a call as far as can be told. */
bool step_may_return_to(const struct address_space *space, uint64_t address);
