#include "stack/routes.h"

#include <dwarf.h>

#include "runtime/interpreter.h"
#include "unwind/rules.h"

#define MAX_SIZE (4 << 20)
#define MAX_WITH_ONE_START 16

struct word {
	uint64_t address, value;
};

/* What a stack's frames depend on. It is found from the outermost frame inwards. */
struct inputs {
	uint64_t registers; /* a bit for each, as they are in the frame that has been reached */
	VEC(struct word) words;
};

struct route {
	struct route *next;
	struct registers regs;
	uint64_t needed; /* of those */
	struct word *words;
	struct named_frame *frames;
	size_t word_count, frame_count;
	bool cut_short;
};

void routes_deinit(struct routes *routes)
{
	map_deinit(&routes->by_start);
	arena_deinit(&routes->arena);
	routes->size = 0;
}

static bool fits(const struct route *route, const struct registers *regs,
		 const struct memory *memory)
{
	uint64_t value;

	if (regs->known != route->regs.known)
		return false;
	for (uint64_t left = route->needed; left; left &= left - 1)
		if (regs->value[__builtin_ctzll(left)] != route->regs.value[__builtin_ctzll(left)])
			return false;
	for (size_t i = route->word_count; i--;)
		if (!memory_word(memory, route->words[i].address, &value) ||
		    value != route->words[i].value)
			return false;
	return true;
}

bool routes_recall(const struct routes *routes, const struct route_start *start,
		   const struct registers *regs, const struct memory *memory,
		   struct named_stack *named)
{
	const struct route *route = map_get(&routes->by_start, KEY(*start));

	while (route && !fits(route, regs, memory))
		route = route->next;
	if (!route)
		return false;
	for (size_t i = 0; i < route->frame_count; i++)
		vec_push(&named->frames, route->frames[i]);
	named->cut_short = route->cut_short;
	return true;
}

/* False unless the rule is that the register was saved at a fixed distance from the CFA. */
static bool add_saved_word(const struct address_space *space, const struct frame_rules *rules,
			   const struct frame_rule *rule, uint64_t cfa, struct inputs *inputs)
{
	const Dwarf_Op *ops = rules->ops + rule->first_op;
	struct word word = { .address = cfa };

	if (rule->op_count == 2 && ops[1].atom == DW_OP_plus_uconst)
		word.address += ops[1].number;
	else if (rule->op_count != 1)
		return false;
	if (ops->atom != DW_OP_call_frame_cfa ||
	    !memory_word(space->memory, word.address, &word.value))
		return false;
	vec_push(&inputs->words, word);
	return true;
}

/* That is how libdw states the default for the stack pointer. */
static bool gives_cfa(const struct frame_rules *rules, const struct frame_rule *rule)
{
	const Dwarf_Op *ops = rules->ops + rule->first_op;

	return rule->op_count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
	       ops[1].atom == DW_OP_stack_value;
}

/* Replaces the caller's registers with what this frame's rules made them from. */
static bool trace_step(const struct address_space *space, const struct frame_rules *rules,
		       const struct stack_frame *frame, struct inputs *inputs,
		       uint64_t *return_address)
{
	const struct arch *arch = space->arch;
	uint64_t wanted =
		(inputs->registers & ~REGISTER_BIT(REGISTER_SP)) | REGISTER_BIT(REGISTER_PC);

	if (!rules->count || rules->rules->op_count != 1 || rules->ops->atom != DW_OP_bregx ||
	    rules->ops->number >= arch->dwarf_count || !frame->cfa)
		return false;
	inputs->registers &= ~REGISTER_BIT(REGISTER_SP);
	for (const struct frame_rule *rule = rules->rules + 1; rule < rules->rules + rules->count;
	     rule++) {
		if (rule->reg == REGISTER_SP && !gives_cfa(rules, rule))
			return false;
		if (!(wanted & REGISTER_BIT(rule->reg)))
			continue;
		if (!add_saved_word(space, rules, rule, frame->cfa, inputs))
			return false;
		inputs->registers &= ~REGISTER_BIT(rule->reg);
		if (rule->reg == REGISTER_PC)
			*return_address = vec_last(&inputs->words)->value;
	}
	inputs->registers |= REGISTER_BIT(arch->registers[rules->ops->number].reg);
	if (!rules->link_unsaved)
		return true;
	inputs->registers |= REGISTER_BIT(arch->link_register);
	*return_address = frame->regs.value[arch->link_register];
	return register_known(&frame->regs, arch->link_register);
}

/* The unwinder looks further if the rules give no caller, or one that it doubts. */
static bool trace_frame(const struct address_space *space, const struct stack *stack, size_t index,
			struct inputs *inputs)
{
	const struct stack_frame *frame = &stack->frames.items[index];
	const struct code_range *range = layout_find(space->layout, frame_lookup_pc(frame));
	bool is_last = index + 1 == stack->frames.count;
	AUTO_FREE struct frame_rules *own = NULL;
	const struct frame_rules *rules;
	uint64_t return_address = 0;

	if (!range || !range->module || range->generated || interpreter_with_tables(range) ||
	    frame->guessed || frame->signal_frame || frame->sp_at_least)
		return false;
	if (!index)
		own = frame_rules_read(space->arch, range->module, frame_pc(frame) - range->bias);
	rules = own ?: frame_rules_of_call(space, range, frame_pc(frame));
	if (index && !rules->follows_call)
		return false;
	if (rules->outermost)
		return is_last;
	if (!trace_step(space, rules, frame, inputs, &return_address))
		return false;
	if (is_last && stack->end == STACK_COMPLETE)
		return !return_address;
	return return_address && frame->cfa >= frame_sp(frame) + !!index &&
	       (is_last || (frame->cfa == frame_sp(frame + 1) &&
			    space_return_address(space, return_address) == frame_pc(frame + 1)));
}

static void *keep(struct routes *routes, const void *bytes, size_t size)
{
	routes->size += size;
	return arena_copy(&routes->arena, bytes, size);
}

static size_t count_routes(const struct route *route)
{
	return route ? 1 + count_routes(route->next) : 0;
}

void routes_remember(struct routes *routes, const struct route_start *start,
		     const struct address_space *space, const struct stack *stack,
		     const struct named_stack *named, size_t first)
{
	bool is_plain = stack->end == STACK_COMPLETE || stack->end == STACK_TOO_DEEP;
	struct inputs inputs = {};
	struct route route = {};

	for (size_t i = stack->frames.count; is_plain && i--;)
		is_plain = trace_frame(space, stack, i, &inputs);
	if (is_plain && first < named->frames.count) {
		if (routes->size > MAX_SIZE)
			routes_deinit(routes);
		route.next = map_get(&routes->by_start, KEY(*start));
		if (count_routes(route.next) == MAX_WITH_ONE_START)
			route.next = NULL;
		route.regs = stack->frames.items->regs;
		route.needed = inputs.registers;
		route.word_count = inputs.words.count;
		route.words =
			keep(routes, inputs.words.items, route.word_count * sizeof(*route.words));
		route.frame_count = named->frames.count - first;
		route.frames = keep(routes, named->frames.items + first,
				    route.frame_count * sizeof(*route.frames));
		route.cut_short = named->cut_short;
		map_put(&routes->by_start, KEY(*start), keep(routes, &route, sizeof(route)));
	}
	vec_free(&inputs.words);
}
