#include "diagnose/pointer_trace.h"

#include <inttypes.h>

#define MAX_STEPS 24 /* instructions back from one use */
#define MAX_DEPTH 6

struct walk {
	const struct address_space *space;
	const struct stack_frame *frame;
	const struct function_code *code;
	const struct instruction *last;
	struct arena *arena;
};

static bool changes(const struct walk *w, const struct instruction *instruction, enum reg reg)
{
	if (instruction->kind == INSTRUCTION_CALL)
		return reg != REGISTER_SP && !(w->space->arch->callee_saved & REGISTER_BIT(reg));
	return instruction->written >> reg & 1;
}

/* Whether a load or store moves the register on, having used it as its base. */
static bool steps_base(const struct instruction *instruction, enum reg reg)
{
	return instruction->access_count && instruction->accesses->writeback &&
	       instruction->accesses->base == reg;
}

static const struct instruction *definition_of(const struct walk *w, const struct instruction *use,
					       enum reg reg)
{
	for (int i = 0; i < MAX_STEPS && (use = function_code_previous(w->code, use)); i++)
		if (changes(w, use, reg))
			return use;
	return NULL;
}

/* What a register held before an instruction, by undoing what has been added to it since. */
static bool surviving_value(const struct walk *w, const struct instruction *from, enum reg reg,
			    uint64_t *value)
{
	if (!register_known(&w->frame->regs, reg))
		return false;
	*value = w->frame->regs.value[reg];
	for (const struct instruction *at = from; at < w->last; at++) {
		if (!changes(w, at, reg))
			continue;
		if (steps_base(at, reg))
			*value -= at->accesses->writeback;
		else if (at->kind == INSTRUCTION_COPY && at->source == reg)
			*value -= at->addend;
		else
			return false;
	}
	return true;
}

static void take_name(const struct walk *w, struct source_variable *variable, const char *path,
		      Dwarf_Die type, struct pointer_trace *trace)
{
	trace->name = arena_printf(w->arena, "%s%s", variable->name, path);
	trace->type = type;
	trace->has_type = true;
	trace->addend = 0;
}

static void name_by_register(const struct walk *w, const struct instruction *at, enum reg reg,
			     struct pointer_trace *trace)
{
	AUTO_VEC source_variable_vec variables = {};

	variables_list(w->space, w->frame, at->address, &variables);
	vec_for_each(variable, &variables) {
		if (variable->location.kind != LOCATION_REGISTER || variable->location.reg != reg ||
		    !type_is_pointer(&variable->type))
			continue;
		if (trace->name && !trace->addend && strcmp(trace->name, variable->name) != 0)
			trace->source = trace->source ?: trace->name;
		take_name(w, variable, "", variable->type, trace);
		return;
	}
}

static bool name_if_inside(const struct walk *w, struct source_variable *variable, uint64_t address,
			   struct pointer_trace *trace)
{
	Dwarf_Die type = variable->type;
	AUTO_STRBUF path = {};

	if (variable->location.kind != LOCATION_MEMORY ||
	    address - variable->location.value >= type_size(&type) ||
	    !type_descend(&type, address - variable->location.value, &path))
		return false;
	take_name(w, variable, strbuf_string(&path), type, trace);
	return true;
}

static bool name_by_address(const struct walk *w, const struct instruction *at, uint64_t address,
			    struct pointer_trace *trace)
{
	AUTO_VEC source_variable_vec variables = {};
	struct source_variable global;

	variables_list(w->space, w->frame, at->address, &variables);
	vec_for_each(variable, &variables)
		if (name_if_inside(w, variable, address, trace))
			return true;
	return variables_find_global(w->space, at->address, address, &global) &&
	       name_if_inside(w, &global, address, trace);
}

static const char *member_of(const struct pointer_trace *pointer, int64_t offset, Dwarf_Die *type,
			     struct arena *arena)
{
	Dwarf_Die pointer_type = pointer->type;
	AUTO_STRBUF path = {};
	uint64_t size;

	offset = (int64_t)((uint64_t)offset + pointer->addend);
	if (!pointer->has_type || !type_is_pointer(&pointer_type) ||
	    !type_of(&pointer_type, type) || offset < 0)
		return NULL;
	size = type_size(type);
	if (!size || !type_descend(type, offset % size, &path))
		return NULL;
	if ((uint64_t)offset >= size)
		return arena_printf(arena, "%s[%" PRIu64 "]%s", pointer->name, offset / size,
				    strbuf_string(&path));
	if (!path.size || path.data[0] != '.')
		return arena_printf(arena, path.size ? "(*%s)%s" : "*%s%s", pointer->name,
				    strbuf_string(&path));
	return arena_printf(arena, pointer->name[0] == '*' ? "(%s)->%s" : "%s->%s", pointer->name,
			    strbuf_string(&path) + 1);
}

const char *pointer_trace_member(const struct pointer_trace *trace, int64_t offset,
				 struct arena *arena)
{
	Dwarf_Die type;

	return member_of(trace, offset, &type, arena);
}

static void trace_register(const struct walk *w, const struct instruction *use, enum reg reg,
			   int depth, struct pointer_trace *trace);

/* `skip` is how far into what it loads the value is, as for the second of a pair. */
static void trace_load(const struct walk *w, const struct instruction *load, uint64_t skip,
		       int depth, struct pointer_trace *trace)
{
	const struct memory_access *access = &load->accesses[0];
	struct pointer_trace base = { .has_value = true };
	uint64_t index = 0, address;
	int64_t offset;

	if (access->thread_local ||
	    (access->index != REGISTER_NONE && !surviving_value(w, load, access->index, &index)))
		return;
	if (access->base != REGISTER_NONE)
		trace_register(w, load, access->base, depth + 1, &base);
	offset = (int64_t)((uint64_t)access->displacement + skip + access_index(access, index));
	address = (base.value + offset) & ~w->space->arch->tag_mask;
	if (base.has_value) {
		trace->has_value = memory_word(w->space->memory, address, &trace->value);
		if (name_by_address(w, load, address, trace))
			return;
		trace->holder = base.value - base.addend;
	}
	trace->name = member_of(&base, offset, &trace->type, w->arena);
	trace->has_type = trace->name;
}

static void trace_register(const struct walk *w, const struct instruction *use, enum reg reg,
			   int depth, struct pointer_trace *trace)
{
	const struct instruction *definition =
		depth < MAX_DEPTH ? definition_of(w, use, reg) : NULL;
	uint64_t value;

	*trace = (struct pointer_trace){};
	if (definition && steps_base(definition, reg)) {
		trace_register(w, definition, reg, depth + 1, trace);
		trace->value += definition->accesses->writeback;
		trace->addend += definition->accesses->writeback;
	} else if (definition && definition->kind == INSTRUCTION_LOAD) {
		trace_load(w, definition, reg == definition->second ? sizeof(value) : 0, depth,
			   trace);
	} else if (definition && definition->kind == INSTRUCTION_COPY) {
		trace->has_value = definition->source == REGISTER_NONE;
		if (!trace->has_value)
			trace_register(w, definition, definition->source, depth + 1, trace);
		trace->value += definition->addend;
		trace->addend += definition->source == REGISTER_NONE ? 0 : definition->addend;
	}
	if (surviving_value(w, use, reg, &value)) {
		trace->has_value = true;
		trace->value = value;
	}
	name_by_register(w, use, reg, trace);
}

enum reg pointer_before_rounding(const struct address_space *space, const struct stack_frame *frame,
				 const struct function_code *code, const struct instruction *last,
				 enum reg reg)
{
	struct walk w = { space, frame, code, last };
	const struct instruction *definition = definition_of(&w, last, reg);
	uint64_t value;

	if (!definition || !definition->rounds_down ||
	    !surviving_value(&w, definition, definition->source, &value) ||
	    value != frame->regs.value[definition->source])
		return reg;
	return definition->source;
}

void pointer_trace_register(const struct address_space *space, const struct stack_frame *frame,
			    const struct function_code *code, const struct instruction *last,
			    enum reg reg, struct arena *arena, struct pointer_trace *trace)
{
	trace_register(&(struct walk){ space, frame, code, last, arena }, last, reg, 0, trace);
}

void pointer_trace_operand(const struct address_space *space, const struct stack_frame *frame,
			   const struct function_code *code, const struct instruction *last,
			   struct arena *arena, struct pointer_trace *trace)
{
	*trace = (struct pointer_trace){};
	trace_load(&(struct walk){ space, frame, code, last, arena }, last, 0, 0, trace);
}
