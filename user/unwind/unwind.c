#include "unwind/unwind.h"

#include "runtime/interpreter.h"
#include "unwind/rules.h"
#include "unwind/step.h"

static bool may_follow_call(const struct address_space *space, uint64_t return_address)
{
	const struct code_range *range = layout_find(space->layout, return_address - 1);

	/* Such a runtime makes up return addresses. */
	if (interpreter_with_tables(range))
		return true;
	if (range && range->module)
		return frame_rules_of_call(space, range, return_address)->follows_call ||
		       step_is_signal_return(space, return_address);
	return step_may_return_to(space, return_address);
}

static int step(const struct address_space *space, struct stack_frame *frame, bool may_guess,
		struct stack_frame *caller)
{
	int result;

	if (interpreter_step(space->layout, space->memory, frame, caller))
		return STEPPED;
	result = step_without_guessing(space, frame, caller);
	/* Damaged tables can give a return address that follows no call. */
	if (!may_guess || result == STACK_COMPLETE || frame->signal_frame ||
	    (result == STEPPED && may_follow_call(space, frame_pc(caller))))
		return result;
	return step_by_guessing(space, frame, result, caller) ? STEPPED : result;
}

/* Of what was read from a secret stack, only the addresses of code and of frames may stay. */
static void forget_secrets(const struct address_space *space, struct stack *stack)
{
	for (size_t i = 1; i < stack->frames.count; i++) {
		struct stack_frame *frame = &stack->frames.items[i];
		struct registers kept = {};

		if (!layout_find(space->layout, frame_lookup_pc(frame))) {
			stack->frames.count = i;
			stack->end = STACK_CORRUPT;
			return;
		}
		register_set(&kept, REGISTER_PC, frame_pc(frame));
		register_set(&kept, REGISTER_SP, frame_sp(frame));
		frame->regs = kept;
	}
}

void unwind(const struct address_space *space, const struct registers *regs, size_t max_frames,
	    struct stack *stack)
{
	struct address_space whole = *space;

	whole.memory = space->with_secrets ?: space->memory;
	unwind_briefly(&whole, regs, max_frames, SIZE_MAX, stack);
	if (space->with_secrets)
		forget_secrets(space, stack);
}

void unwind_briefly(const struct address_space *space, const struct registers *regs,
		    size_t max_frames, size_t max_guesses, struct stack *stack)
{
	struct stack_frame frame = { .regs = *regs, .interrupted = true }, caller = {};

	*stack = (struct stack){ .end = STACK_TOO_DEEP };
	while (stack->frames.count < max_frames) {
		int result = !stack->frames.count && space->arch->is_32_bit(regs)
				     ? STACK_32_BIT
				     : step(space, &frame, max_guesses > 0, &caller);

		vec_push(&stack->frames, frame);
		if (result != STEPPED) {
			stack->end = result;
			return;
		}
		stack->has_gap |= caller.guessed;
		max_guesses -= caller.guessed;
		frame = caller;
	}
}

void stack_deinit(struct stack *stack)
{
	vec_free(&stack->frames);
}

const char *stack_problem(const struct stack *stack)
{
	static const char *const problems[] = {
		[STACK_TOO_DEEP] = "it has more frames than are reported",
		[STACK_NOT_COPIED] = "the rest of it was not in the memory that was copied",
		[STACK_NO_RULES] = "the last frame has neither unwind tables nor a frame pointer",
		[STACK_CORRUPT] =
			"what should lead to the next frame does not; it may be overwritten",
		[STACK_32_BIT] = "faulttrace neither unwinds nor decodes 32-bit code",
	};

	if (stack->end == STACK_COMPLETE && stack->has_gap)
		return "a frame was guessed by searching, and others may be missing before it";
	return problems[stack->end];
}
