#include "unwind/step.h"

#include "base/text.h"
#include "elf/vdso.h"
#include "runtime/interpreter.h"
#include "unwind/emulate.h"
#include "unwind/expression.h"
#include "unwind/rules.h"

#define PROLOGUE_INSTRUCTIONS 4
#define LONGEST_CALL 8

static void keep_callee_saved(const struct address_space *space, const struct stack_frame *frame,
			      struct stack_frame *caller)
{
	for (uint64_t left = frame->regs.known & space->arch->callee_saved; left; left &= left - 1)
		register_set(&caller->regs, __builtin_ctzll(left),
			     frame->regs.value[__builtin_ctzll(left)]);
}

/* False if the rule gives the register a place that we cannot read. */
static bool restore_register(const struct expression_context *context,
			     const struct frame_rules *rules, const struct frame_rule *rule,
			     struct stack_frame *caller)
{
	struct location location;
	uint64_t value;

	caller->regs.known &= ~REGISTER_BIT(rule->reg);
	if (!expression_evaluate(context, rules->ops + rule->first_op, rule->op_count, &location) ||
	    !location_read(&location, context->space->memory, WORD, &value))
		return false;
	register_set(&caller->regs, rule->reg, value);
	return true;
}

static int step_by_chain(const struct address_space *space, const struct stack_frame *frame,
			 struct stack_frame *caller)
{
	if (register_known(&frame->regs, REGISTER_FP) && !frame->regs.value[REGISTER_FP] &&
	    !frame->guessed)
		return STACK_COMPLETE;
	return step_by_frame_pointer(space, frame, caller) ? STEPPED : STACK_NO_RULES;
}

/*
 * With only a lower bound for the stack pointer, the frame is found from its own record. The rules
 * say how far from the CFA that is, which is the same for any CFA that they are tried with.
 */
static void correct_stack_pointer(struct expression_context *context,
				  const struct frame_rules *rules, struct stack_frame *frame)
{
	uint64_t fp = frame->regs.value[REGISTER_FP], return_address;
	struct location saved;

	frame->sp_at_least = false;
	for (const struct frame_rule *rule = rules->rules + 1; rule < rules->rules + rules->count;
	     rule++) {
		if (rule->reg != REGISTER_FP ||
		    !expression_evaluate(context, rules->ops + rule->first_op, rule->op_count,
					 &saved) ||
		    saved.kind != LOCATION_MEMORY || fp < saved.value ||
		    !memory_word(context->space->memory, fp + WORD, &return_address) ||
		    !step_may_return_to(context->space,
					space_return_address(context->space, return_address)))
			continue;
		context->cfa += fp - saved.value;
		frame->regs.value[REGISTER_SP] += fp - saved.value;
	}
}

static int step_by_rules(const struct address_space *space, const struct code_range *range,
			 struct stack_frame *frame, struct stack_frame *caller)
{
	AUTO_FREE struct frame_rules *own =
		frame->interrupted ? frame_rules_read(space->arch, range->module,
						      frame_pc(frame) - range->bias)
				   : NULL;
	const struct frame_rules *rules = own ?: frame_rules_of_call(space, range, frame_pc(frame));
	struct expression_context context = { space, &frame->regs, range->bias };
	struct location cfa;

	if (rules->outermost)
		return STACK_COMPLETE;
	if (!rules->count)
		return rules->keeps_frame_pointer ? step_by_chain(space, frame, caller)
						  : STACK_NO_RULES;
	frame->signal_frame = rules->signal_frame;
	if (!expression_evaluate(&context, rules->ops, rules->rules[0].op_count, &cfa))
		return STACK_NOT_COPIED;
	context.cfa = cfa.value;
	if (frame->sp_at_least)
		correct_stack_pointer(&context, rules, frame);
	frame->cfa = context.cfa;
	keep_callee_saved(space, frame, caller);
	register_set(&caller->regs, REGISTER_SP, frame->cfa);
	for (const struct frame_rule *rule = rules->rules + 1; rule < rules->rules + rules->count;
	     rule++) {
		if (restore_register(&context, rules, rule, caller) || rule->reg != REGISTER_PC)
			continue;
		/* A stack grows down, so a frame below this one was never there to be copied. */
		return frame->cfa <= frame_sp(frame) ||
				       !address_is_canonical(space->arch, frame->cfa)
			       ? STACK_CORRUPT
			       : STACK_NOT_COPIED;
	}
	if (rules->link_unsaved) {
		if (!register_known(&frame->regs, space->arch->link_register))
			return STACK_NO_RULES;
		register_set(&caller->regs, REGISTER_PC,
			     frame->regs.value[space->arch->link_register]);
	}
	/* The outermost function says so by leaving its return address undefined. */
	return register_known(&caller->regs, REGISTER_PC) ? STEPPED : STACK_COMPLETE;
}

bool step_is_signal_return(const struct address_space *space, uint64_t pc)
{
	size_t size = space->arch->signal_return_size;
	uint8_t code[MAX_SIGNAL_RETURN_SIZE];

	return space_read(space, pc, code, size) == size &&
	       memcmp(code, space->arch->signal_return, size) == 0;
}

bool step_through_signal(const struct address_space *space, struct stack_frame *frame,
			 struct stack_frame *caller)
{
	struct stack_frame interrupted = { .interrupted = true };

	keep_callee_saved(space, frame, &interrupted);
	arch_for_each_register(info, space->arch) {
		uint64_t value;

		if (!info->context_word)
			continue;
		if (!memory_word(space->memory, frame_sp(frame) + info->context_word * WORD,
				 &value))
			return false;
		register_set(&interrupted.regs, info->reg, value);
	}
	*caller = interrupted;
	frame->signal_frame = true;
	return true;
}

void step_return_through(const struct address_space *space, uint64_t slot, uint64_t return_address,
			 struct stack_frame *caller)
{
	register_set(&caller->regs, REGISTER_PC, space_return_address(space, return_address));
	caller->sp_at_least = space->arch->link_register != REGISTER_NONE;
	register_set(&caller->regs, REGISTER_SP,
		     caller->sp_at_least ? (slot | (STACK_ALIGNMENT - 1)) + 1 : slot + WORD);
}

bool step_undo_call(const struct address_space *space, const struct registers *regs,
		    struct stack_frame *caller)
{
	uint64_t top;
	bool copied = memory_word(space->memory, regs->value[REGISTER_SP], &top);

	if (!register_known(regs, REGISTER_SP) ||
	    !space->arch->undo_call(regs, copied ? &top : NULL, &caller->regs))
		return false;
	caller->regs.value[REGISTER_PC] = space_return_address(space, frame_pc(caller));
	return true;
}

bool step_may_return_to(const struct address_space *space, uint64_t address)
{
	const struct code_range *range = layout_find(space->layout, address - 1);
	uint8_t bytes[LONGEST_CALL];
	struct instruction call;

	/* A sample has no copy of generated code to check, but for a stray block. */
	return space_call_before(space, address, &call) || step_is_signal_return(space, address) ||
	       (range && range->generated &&
		!memory_read(space->memory, address - sizeof(bytes), bytes, sizeof(bytes)));
}

/* For a function that has pushed nothing, or for a call that arrived at no function at all. */
bool step_by_top_of_stack(const struct address_space *space, const struct stack_frame *frame,
			  struct stack_frame *caller)
{
	struct stack_frame found = {};

	keep_callee_saved(space, frame, &found);
	/* Nothing has run since a call that went nowhere, so it left every register as it was. */
	if (!layout_find(space->layout, frame_pc(frame)))
		found.regs = frame->regs;
	if (!frame->interrupted || !step_undo_call(space, &frame->regs, &found) ||
	    !step_may_return_to(space, frame_pc(&found)))
		return false;
	*caller = found;
	return true;
}

bool step_by_frame_pointer(const struct address_space *space, const struct stack_frame *frame,
			   struct stack_frame *caller)
{
	uint64_t fp = frame->regs.value[REGISTER_FP], saved[2];
	struct instruction instruction;
	uint64_t lowest = frame_sp(frame);
	const uint8_t *stack;

	/* At an overflow, the stack pointer may have just left the stack. */
	if (frame->interrupted && !memory_view(space->memory, lowest, &stack))
		lowest = (lowest | (FT_CHUNK_SIZE - 1)) + 1;
	if (!register_known(&frame->regs, REGISTER_FP) || fp < lowest || fp % WORD ||
	    fp - lowest >= memory_view(space->memory, lowest, &stack) ||
	    !memory_read(space->memory, fp, saved, sizeof(saved)) ||
	    !layout_find(space->layout, space_return_address(space, saved[1]) - 1))
		return false;
	/* Before its prologue and after its epilogue, the frame pointer is still the caller's. */
	if (frame->interrupted && space_decode(space, frame_pc(frame), &instruction) &&
	    (instruction.kind == INSTRUCTION_RETURN ||
	     (instruction.source == REGISTER_FP && instruction.access_count &&
	      instruction.accesses->writes && instruction.accesses->base == REGISTER_SP)))
		return false;
	register_set(&caller->regs, REGISTER_FP, saved[0]);
	step_return_through(space, fp + WORD, saved[1], caller);
	return true;
}

/* Assumed of generated code. A file's prologue must show it, or the chain may skip callers. */
static bool keeps_frame_pointer(const struct address_space *space, const struct code_range *range,
				uint64_t pc)
{
	struct frame_rules conventions = {};
	const struct symbol *function;
	struct instruction next;

	if (range->generated || !range->module)
		return range->generated;
	frame_rules_add_conventions(range->module, pc - range->bias, &conventions);
	if (conventions.chain_suffices)
		return true;
	function = symtab_at(module_symbols(range->module), pc - range->bias);
	pc = function ? function->address + range->bias : 0;
	for (int i = 0; i < PROLOGUE_INSTRUCTIONS && space_decode(space, pc, &next) &&
			next.kind != INSTRUCTION_TRAP && next.kind != INSTRUCTION_RETURN;
	     i++, pc += next.size)
		if (next.kind == INSTRUCTION_COPY && next.destination == REGISTER_FP &&
		    next.source == REGISTER_SP)
			return true;
	return false;
}

/* Code that runs straight on to its own function's return says exactly where the caller is. */
static bool step_by_straight_return(const struct address_space *space,
				    const struct code_range *range, const struct stack_frame *frame,
				    struct stack_frame *caller)
{
	const struct symtab *symbols = range->module ? module_symbols(range->module) : NULL;
	const struct symbol *function =
		symbols ? symtab_at(symbols, frame_lookup_pc(frame) - range->bias) : NULL;
	struct stack_frame end = { .regs = frame->regs };

	if (!function || !emulate_to_return(space, &end.regs, EMULATE_EXACTLY) ||
	    symtab_at(symbols, frame_pc(&end) - range->bias) != function ||
	    !step_undo_call(space, &end.regs, caller))
		return false;
	keep_callee_saved(space, &end, caller);
	return true;
}

/* Where calls use a link register, the linker makes no tables for the PLT. */
static bool step_out_of_stub(const struct address_space *space, const struct stack_frame *frame,
			     struct stack_frame *caller)
{
	return frame->interrupted && space->arch->link_register != REGISTER_NONE &&
	       space_is_stub(space, frame_pc(frame)) && step_by_top_of_stack(space, frame, caller);
}

/* arm64's vDSO has no tables. A compiler made it, and all of its paths return, so any will do. */
static bool step_out_of_vdso(const struct address_space *space, const struct code_range *range,
			     const struct stack_frame *frame, struct stack_frame *caller)
{
	struct stack_frame end = { .regs = frame->regs }, found = {};

	if (!streq(range->path, VDSO_NAME) ||
	    !emulate_to_return(space, &end.regs, EMULATE_ANY_PATH) ||
	    !step_undo_call(space, &end.regs, &found) ||
	    !step_may_return_to(space, frame_pc(&found)))
		return false;
	keep_callee_saved(space, &end, &found);
	*caller = found;
	return true;
}

static int step_without_rules(const struct address_space *space, const struct code_range *range,
			      struct stack_frame *frame, struct stack_frame *caller)
{
	if (!range)
		return step_by_top_of_stack(space, frame, caller) ? STEPPED : STACK_CORRUPT;
	/* A C library may have no rules for the return from a signal handler. */
	if ((step_is_signal_return(space, frame_pc(frame)) &&
	     step_through_signal(space, frame, caller)) ||
	    step_by_straight_return(space, range, frame, caller) ||
	    step_out_of_stub(space, frame, caller) ||
	    step_out_of_vdso(space, range, frame, caller) ||
	    (keeps_frame_pointer(space, range, frame_lookup_pc(frame)) &&
	     (step_by_frame_pointer(space, frame, caller) ||
	      step_by_top_of_stack(space, frame, caller))))
		return STEPPED;
	return STACK_NO_RULES;
}

int step_without_guessing(const struct address_space *space, struct stack_frame *frame,
			  struct stack_frame *caller)
{
	const struct code_range *range = layout_find(space->layout, frame_lookup_pc(frame));
	const struct interpreter *owner = interpreter_with_tables(range);
	int result = STACK_NO_RULES;

	*caller = (struct stack_frame){};
	if (owner)
		result = owner->runtime->unwind(owner, space, range->bias, frame, caller);
	/* The caller may be on another stack, and so lower. */
	if (result != STACK_NO_RULES)
		return result;
	if (range && range->module)
		result = step_by_rules(space, range, frame, caller);
	if (result == STACK_NO_RULES)
		result = step_without_rules(space, range, frame, caller);
	if (result != STEPPED)
		return result;
	caller->interrupted = frame->signal_frame;
	if (frame->signal_frame)
		return STEPPED;
	caller->regs.value[REGISTER_PC] = space_return_address(space, frame_pc(caller));
	/* A frame that holds its return address in a register can have no size. */
	if (!register_known(&caller->regs, REGISTER_SP) ||
	    frame_sp(caller) < frame_sp(frame) + !frame->interrupted)
		return STACK_CORRUPT;
	return STEPPED;
}
