#include "unwind/unwind.h"

#include "unwind/emulate.h"
#include "unwind/expression.h"

#define WORD sizeof(uint64_t)
#define MAX_SCANNED_WORDS 2048
#define CONFIRMING_FRAMES 24

/* How a step ended: STEPPED, or an enum stack_end. */
#define STEPPED (-1)

static void keep_callee_saved(const struct stack_frame *frame, struct stack_frame *caller)
{
	for (enum reg reg = 0; reg < REGISTER_COUNT; reg++)
		if (register_is_callee_saved(reg) && register_known(&frame->regs, reg))
			register_set(&caller->regs, reg, frame->regs.value[reg]);
}

/* False if the rules give the register a place that we cannot read. */
static bool restore_register(const struct expression_context *context, Dwarf_Frame *rules,
			     enum reg reg, struct stack_frame *caller)
{
	struct location location;
	Dwarf_Op storage[3], *ops;
	uint64_t value;
	size_t count;

	/* libdw's defaults for registers with no rule are wrong for rbx, so we apply the ABI's. */
	if (dwarf_frame_register(rules, (int)reg, storage, &ops, &count) || !count)
		return true;
	caller->regs.known &= ~(1U << reg);
	if (!expression_evaluate(context, ops, count, &location) ||
	    !location_read(&location, context->memory, WORD, &value))
		return false;
	register_set(&caller->regs, reg, value);
	return true;
}

static int step_by_rules(const struct address_space *space, const struct code_range *range,
			 struct stack_frame *frame, struct stack_frame *caller)
{
	AUTO_FREE Dwarf_Frame *rules =
		module_unwind_rules(range->module, frame_lookup_pc(frame) - range->bias);
	struct expression_context context = { &frame->regs, space->memory, range->bias };
	struct location cfa;
	Dwarf_Op *ops;
	size_t count;

	if (!rules || dwarf_frame_info(rules, NULL, NULL, &frame->signal_frame) != REGISTER_PC ||
	    dwarf_frame_cfa(rules, &ops, &count))
		return STACK_NO_RULES;
	if (!expression_evaluate(&context, ops, count, &cfa))
		return STACK_NOT_COPIED;
	frame->cfa = context.cfa = cfa.value;
	keep_callee_saved(frame, caller);
	register_set(&caller->regs, REGISTER_SP, frame->cfa);
	for (enum reg reg = 0; reg < REGISTER_PC; reg++)
		restore_register(&context, rules, reg, caller);
	if (!restore_register(&context, rules, REGISTER_PC, caller)) {
		/* A stack grows down, so a frame below this one was never there to be copied. */
		return frame->cfa <= frame_sp(frame) || !address_is_canonical(frame->cfa)
			       ? STACK_CORRUPT
			       : STACK_NOT_COPIED;
	}
	/* The outermost function says so by leaving its return address undefined. */
	return register_known(&caller->regs, REGISTER_PC) ? STEPPED : STACK_COMPLETE;
}

/* For a C library that has no rules for the return from a signal handler. */
static bool step_by_signal_context(const struct address_space *space, struct stack_frame *frame,
				   struct stack_frame *caller)
{
	uint8_t code[sizeof(SIGNAL_RETURN_CODE) - 1], context[SIGNAL_CONTEXT_SIZE];

	if (space_read(space, frame_pc(frame), code, sizeof(code)) != sizeof(code) ||
	    memcmp(code, SIGNAL_RETURN_CODE, sizeof(code)) != 0 ||
	    !memory_read(space->memory, frame_sp(frame), context, sizeof(context)))
		return false;
	keep_callee_saved(frame, caller);
	registers_from_signal_context(&caller->regs, context);
	frame->signal_frame = true;
	return true;
}

static void return_through(uint64_t slot, uint64_t return_address, struct stack_frame *caller)
{
	register_set(&caller->regs, REGISTER_PC, return_address);
	register_set(&caller->regs, REGISTER_SP, slot + WORD);
}

/* For a function that has pushed nothing, or for a call that arrived at no function at all. */
static bool step_by_top_of_stack(const struct address_space *space, const struct stack_frame *frame,
				 struct stack_frame *caller)
{
	struct instruction call;
	uint64_t return_address;

	if (!frame->interrupted || !memory_word(space->memory, frame_sp(frame), &return_address) ||
	    !space_call_before(space, return_address, &call))
		return false;
	keep_callee_saved(frame, caller);
	/* Nothing has run since a call that went nowhere, so it left every register as it was. */
	if (!layout_find(space->layout, frame_pc(frame)))
		caller->regs = frame->regs;
	return_through(frame_sp(frame), return_address, caller);
	return true;
}

static bool step_by_frame_pointer(const struct address_space *space,
				  const struct stack_frame *frame, struct stack_frame *caller)
{
	uint64_t fp = frame->regs.value[REGISTER_FP], saved[2];
	struct instruction instruction;
	const uint8_t *stack;

	if (!register_known(&frame->regs, REGISTER_FP) || fp < frame_sp(frame) || fp % WORD ||
	    fp - frame_sp(frame) >= memory_view(space->memory, frame_sp(frame), &stack) ||
	    !memory_read(space->memory, fp, saved, sizeof(saved)) ||
	    !layout_find(space->layout, saved[1] - 1))
		return false;
	/* Before its prologue and after its epilogue, the frame pointer is still the caller's. */
	if (frame->interrupted && space_decode(space, frame_pc(frame), &instruction) &&
	    (instruction.kind == INSTRUCTION_RETURN ||
	     (instruction.kind == INSTRUCTION_PUSH && instruction.source == REGISTER_FP)))
		return false;
	register_set(&caller->regs, REGISTER_FP, saved[0]);
	return_through(fp + WORD, saved[1], caller);
	return true;
}

/* Whether a call can have led into a range: it is indirect, or goes there, or goes to a stub. */
static bool may_call_into(const struct address_space *space, const struct instruction *call,
			  const struct code_range *range)
{
	return !call->target || layout_find(space->layout, call->target) == range ||
	       space_is_stub(space, call->target);
}

static int step(const struct address_space *space, struct stack_frame *frame,
		struct stack_frame *caller, bool may_guess);

/* Whether unwinding on from a guess goes well, which it seldom does from a stale address. */
static bool guess_holds(const struct address_space *space, struct stack_frame frame)
{
	const struct code_range *range = layout_find(space->layout, frame_lookup_pc(&frame));

	if (!range || !range->module)
		return false;
	for (int i = 0; i < CONFIRMING_FRAMES; i++) {
		struct stack_frame caller;
		int result = step(space, &frame, &caller, false);

		if (result != STEPPED)
			return result == STACK_COMPLETE && i > 0;
		frame = caller;
	}
	return true;
}

static bool step_by_epilogue(const struct address_space *space, const struct code_range *range,
			     const struct stack_frame *frame, struct stack_frame *caller)
{
	struct instruction call;
	uint64_t word;

	*caller = (struct stack_frame){ .regs = frame->regs, .guessed = true };
	if (!range || !emulate_to_return(space, &caller->regs, EMULATE_ANY_PATH) ||
	    !register_known(&caller->regs, REGISTER_SP) ||
	    !memory_word(space->memory, frame_sp(caller), &word))
		return false;
	return_through(frame_sp(caller), word, caller);
	return space_call_before(space, word, &call) && may_call_into(space, &call, range) &&
	       guess_holds(space, *caller);
}

static bool step_by_scanning(const struct address_space *space, const struct code_range *range,
			     const struct stack_frame *frame, struct stack_frame *caller)
{
	uint64_t slot = frame_sp(frame), word;
	struct instruction call;

	for (int i = 0; i < MAX_SCANNED_WORDS && memory_word(space->memory, slot, &word);
	     i++, slot += WORD) {
		if (!space_call_before(space, word, &call) ||
		    (range && !may_call_into(space, &call, range)))
			continue;
		/* The caller's frame pointer is untouched, or was saved just under the address. */
		for (int saved = 0; saved < 2; saved++) {
			uint64_t fp = frame->regs.value[REGISTER_FP];

			*caller = (struct stack_frame){ .guessed = true };
			if (saved)
				memory_word(space->memory, slot - WORD, &fp);
			register_set(&caller->regs, REGISTER_FP, fp);
			return_through(slot, word, caller);
			if (guess_holds(space, *caller))
				return true;
		}
	}
	return false;
}

/* The code's own way out is far less easily misled than a search, which meets stale addresses. */
static bool step_by_guessing(const struct address_space *space, const struct code_range *range,
			     const struct stack_frame *frame, struct stack_frame *caller)
{
	if (step_by_epilogue(space, range, frame, caller) ||
	    step_by_scanning(space, range, frame, caller))
		return true;
	*caller = (struct stack_frame){};
	return false;
}

static int step_without_rules(const struct address_space *space, const struct code_range *range,
			      struct stack_frame *frame, struct stack_frame *caller, bool may_guess)
{
	/* A file's code need not keep a frame pointer, so its chain could skip callers unseen. */
	bool from_file = range && range->path && !range->module;

	if (!range && !frame->interrupted)
		return STACK_CORRUPT;
	if (step_by_signal_context(space, frame, caller))
		return STEPPED;
	if (from_file && may_guess && step_by_guessing(space, range, frame, caller))
		return STEPPED;
	if (range && step_by_frame_pointer(space, frame, caller)) {
		caller->guessed = from_file;
		return STEPPED;
	}
	if (step_by_top_of_stack(space, frame, caller) ||
	    (may_guess && !from_file && step_by_guessing(space, range, frame, caller)))
		return STEPPED;
	return range ? STACK_NO_RULES : STACK_CORRUPT;
}

/* Damaged tables lead where no call was made. So does a damaged stack, and then this fails too. */
static bool step_past_bad_rules(const struct address_space *space, const struct code_range *range,
				const struct stack_frame *frame, int result,
				struct stack_frame *caller)
{
	struct stack_frame guess;
	struct instruction call;

	if (result == STACK_COMPLETE || frame->signal_frame ||
	    (result == STEPPED && space_call_before(space, frame_pc(caller), &call)) ||
	    !step_by_epilogue(space, range, frame, &guess))
		return false;
	*caller = guess;
	return true;
}

static int step(const struct address_space *space, struct stack_frame *frame,
		struct stack_frame *caller, bool may_guess)
{
	const struct code_range *range = layout_find(space->layout, frame_lookup_pc(frame));
	int result = STACK_NO_RULES;

	*caller = (struct stack_frame){};
	if (range && range->module)
		result = step_by_rules(space, range, frame, caller);
	if (result == STACK_NO_RULES)
		result = step_without_rules(space, range, frame, caller, may_guess);
	else if (may_guess && step_past_bad_rules(space, range, frame, result, caller))
		result = STEPPED;
	if (result != STEPPED)
		return result;
	caller->interrupted = frame->signal_frame;
	if (frame->signal_frame)
		return STEPPED;
	/* vfork() holds its return address in a register, so its frame has no size. */
	if (!register_known(&caller->regs, REGISTER_SP) ||
	    frame_sp(caller) < frame_sp(frame) + !frame->interrupted)
		return STACK_CORRUPT;
	return STEPPED;
}

void unwind(const struct address_space *space, const struct registers *regs, size_t max_frames,
	    struct stack *stack)
{
	struct stack_frame frame = { .regs = *regs, .interrupted = true }, caller;

	*stack = (struct stack){ .end = STACK_TOO_DEEP };
	while (stack->frames.count < max_frames) {
		int result = step(space, &frame, &caller, true);

		vec_push(&stack->frames, frame);
		if (result != STEPPED) {
			stack->end = result;
			return;
		}
		stack->has_gap |= caller.guessed;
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
	};

	if (stack->end == STACK_COMPLETE && stack->has_gap)
		return "a frame was guessed by searching, and others may be missing before it";
	return problems[stack->end];
}
