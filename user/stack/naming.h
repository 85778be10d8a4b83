/*
 * The second half of the stack pipeline, after unwind(): from unwound frames to named ones.
 * Crashes, profiles and D's ustack() all come through here.
 */
#pragma once

#include "stack/scripts.h"
#include "symbols/symbolize.h"
#include "unwind/unwind.h"

/*
 * Appends the first `count` frames of a stack, and for a report those that tail calls removed.
 * The frames of `scripts`, which may be NULL, go in among them.
 */
void stack_name(struct symbolizer *symbolizer, const struct layout *layout,
		const struct stack *stack, size_t count, const struct scripts *scripts,
		struct named_stack *named);

/* Nothing called the code that a signal handler returns to. */
static inline bool frame_is_at_return_address(const struct stack_frame *frame)
{
	return !frame->interrupted && !frame->signal_frame;
}
