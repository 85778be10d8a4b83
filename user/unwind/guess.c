/* Finds a caller where there are no unwind tables to say, or only damaged ones. */
#include "runtime/interpreter.h"
#include "unwind/emulate.h"
#include "unwind/rules.h"
#include "unwind/step.h"

#define MAX_SCANNED_WORDS 2048
#define MAX_SEARCHED_SIZE 4096
#define CONFIRMING_FRAMES 24
#define MAX_SAVED_PAIRS 10

struct callee {
	const struct stack_frame *frame;
	const struct code_range *range; /* or NULL */
	uint64_t entry;			/* of its function, or 0 if that is not known or no help */
};

/* Whether unwinding on from a guess goes well, which it seldom does from a stale address. */
static bool unwinds_further(const struct address_space *space, struct stack_frame frame)
{
	struct instruction call;

	for (int i = 0; i < CONFIRMING_FRAMES; i++) {
		struct stack_frame caller;
		int result = interpreter_step(space->layout, space->memory, &frame, &caller)
				     ? STEPPED
				     : step_without_guessing(space, &frame, &caller);

		/* It may come to more code with no tables, such as musl's start-up. */
		if (result != STEPPED)
			return i > 0 && (result == STACK_COMPLETE ||
					 (result == STACK_NO_RULES &&
					  space_call_before(space, frame_pc(&frame), &call)));
		frame = caller;
	}
	return true;
}

/* A call to one function leads to another only by a jump. False only if that is ruled out. */
static bool may_jump_elsewhere(const struct address_space *space, const struct code_range *range,
			       uint64_t entry)
{
	const struct symbol *function =
		symtab_at(module_symbols(range->module), entry - range->bias);
	struct instruction each;

	if (!function || function->address + range->bias != entry || !function->size ||
	    function->size > MAX_SEARCHED_SIZE)
		return true;
	for (uint64_t at = entry; at - entry < function->size; at += each.size)
		if (!space_decode(space, at, &each) ||
		    ((each.kind == INSTRUCTION_JUMP || each.kind == INSTRUCTION_BRANCH) &&
		     each.target - entry >= function->size))
			return true;
	return false;
}

/* A direct call to the callee is proof. After any other, unwinding must go on working. */
static bool is_caller(const struct address_space *space, const struct callee *callee,
		      const struct stack_frame *caller, bool by_epilogue)
{
	struct instruction call;
	bool into_module;

	if (!space_call_before(space, frame_pc(caller), &call))
		return false;
	into_module = call.target && layout_find(space->layout, call.target) == callee->range;
	if (into_module && (call.target == callee->entry || by_epilogue))
		return true;
	if (into_module && callee->entry && !may_jump_elsewhere(space, callee->range, call.target))
		return false;
	return (!call.target || !callee->range || into_module ||
		space_is_stub(space, call.target)) &&
	       unwinds_further(space, *caller);
}

static bool step_by_epilogue(const struct address_space *space, const struct callee *callee,
			     struct stack_frame *caller)
{
	struct stack_frame end = { .regs = callee->frame->regs };

	if (!callee->range || !emulate_to_return(space, &end.regs, EMULATE_ANY_PATH) ||
	    frame_sp(&end) < frame_sp(callee->frame))
		return false;
	*caller = end;
	return step_undo_call(space, &end.regs, caller) && is_caller(space, callee, caller, true);
}

/*
 * The link register still has the return address if the call before that leads here, through code
 * that makes no call of its own. That code also shows what was taken from the stack.
 */
static bool step_by_link_register(const struct address_space *space, const struct callee *callee,
				  struct stack_frame *caller)
{
	const struct stack_frame *frame = callee->frame;
	enum reg link = space->arch->link_register;
	struct instruction each;

	*caller = (struct stack_frame){ .regs = frame->regs };
	if (link == REGISTER_NONE || !frame->interrupted ||
	    !step_undo_call(space, &frame->regs, caller) ||
	    !space_call_before(space, frame_pc(caller), &each) ||
	    frame_pc(frame) - each.target > MAX_SEARCHED_SIZE)
		return false;
	caller->regs.known &=
		REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_TLS);
	register_set(&caller->regs, REGISTER_FP, frame->regs.value[REGISTER_FP]);
	for (uint64_t at = each.target; at < frame_pc(frame); at += each.size) {
		if (!space_decode(space, at, &each) || each.kind == INSTRUCTION_RETURN ||
		    (each.written & REGISTER_BIT(link)))
			return false;
		if (each.written & REGISTER_BIT(REGISTER_FP))
			memory_word(space->memory, frame->regs.value[REGISTER_FP],
				    &caller->regs.value[REGISTER_FP]);
		if (!(each.written & REGISTER_BIT(REGISTER_SP)))
			continue;
		if (each.access_count)
			caller->regs.value[REGISTER_SP] -= each.accesses->writeback;
		else if (each.kind == INSTRUCTION_COPY && each.source == REGISTER_SP)
			caller->regs.value[REGISTER_SP] -= each.addend;
		else
			return false;
	}
	return true;
}

/* A callee that saves the link register can save other registers above it. */
static bool is_caller_at_some_height(const struct address_space *space, const struct callee *callee,
				     struct stack_frame *caller)
{
	struct stack_frame higher = *caller;

	if (!layout_find(space->layout, frame_lookup_pc(caller)))
		return false;
	higher.sp_at_least = false;
	for (int i = 0; caller->sp_at_least && i < MAX_SAVED_PAIRS;
	     i++, higher.regs.value[REGISTER_SP] += STACK_ALIGNMENT) {
		if (is_caller(space, callee, &higher, false) && unwinds_further(space, higher)) {
			*caller = higher;
			return true;
		}
	}
	return is_caller(space, callee, caller, false);
}

static bool step_by_scanning(const struct address_space *space, const struct callee *callee,
			     struct stack_frame *caller)
{
	uint64_t slot = frame_sp(callee->frame), word;

	for (int i = 0; i < MAX_SCANNED_WORDS && memory_word(space->memory, slot, &word);
	     i++, slot += WORD) {
		/* The caller's frame pointer is untouched, or was saved just under the address. */
		for (int saved = 0; saved < 2; saved++) {
			uint64_t fp = callee->frame->regs.value[REGISTER_FP];

			*caller = (struct stack_frame){};
			if (saved)
				memory_word(space->memory, slot - WORD, &fp);
			register_set(&caller->regs, REGISTER_FP, fp);
			step_return_through(space, slot, word, caller);
			if (is_caller_at_some_height(space, callee, caller))
				return true;
		}
	}
	return false;
}

static bool find_caller(const struct address_space *space, const struct callee *callee, int result,
			struct stack_frame *caller)
{
	/* Emulating the epilogue is more reliable than a scan, which meets stale addresses. */
	if (step_by_link_register(space, callee, caller) || step_by_epilogue(space, callee, caller))
		return true;
	/* Where there are tables, it is more likely the stack that is damaged. */
	if (callee->range ? result != STACK_NO_RULES : !callee->frame->interrupted)
		return false;
	if (step_by_scanning(space, callee, caller))
		return true;
	*caller = (struct stack_frame){};
	return callee->range && (step_by_top_of_stack(space, callee->frame, caller) ||
				 step_by_frame_pointer(space, callee->frame, caller));
}

bool step_by_guessing(const struct address_space *space, const struct stack_frame *frame,
		      int result, struct stack_frame *caller)
{
	uint64_t pc = frame_lookup_pc(frame);
	struct callee callee = { frame, layout_find(space->layout, pc) };
	const struct symbol *function = NULL;
	struct stack_frame guess;

	if (result == STACK_NO_RULES && callee.range && callee.range->module)
		function = symtab_at(module_symbols(callee.range->module), pc - callee.range->bias);
	/* One that cannot return may not save the link register. Only its caller's caller is left.
	 */
	if (function && (frame->interrupted ||
			 !frame_rules_of_call(space, callee.range, frame_pc(frame))->link_unsaved))
		callee.entry = function->address + callee.range->bias;
	if (!find_caller(space, &callee, result, &guess))
		return false;
	*caller = guess;
	caller->guessed = true;
	return true;
}
