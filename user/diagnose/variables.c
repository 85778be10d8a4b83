#include "diagnose/variables.h"

#include <dwarf.h>
#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"
#include "symbols/names.h"

#define MAX_VARIABLES 24
#define MAX_LISTED_VARIABLES 4096
#define MAX_SHOWN_TEXT 60

static bool locate(struct expression_context *context, Dwarf_Die *die, unsigned int name,
		   uint64_t address, struct location *location)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;
	bool found;

	if (!dwarf_attr(die, name, &attribute) ||
	    dwarf_getlocation_addr(&attribute, address, &ops, &count, 1) < 1)
		return false;
	context->attribute = &attribute;
	*location = (struct location){};
	found = expression_evaluate(context, ops, count, location);
	context->attribute = NULL;
	return found || (name == DW_AT_location && location->kind == LOCATION_REGISTER &&
			 location->reg != REGISTER_NONE && location->reg != REGISTER_PC);
}

static bool locate_constant(Dwarf_Die *die, struct location *location)
{
	Dwarf_Attribute attribute;
	Dwarf_Sword value;

	/* The fixed-size forms do not say whether they are signed; GCC uses them only if not. */
	if (!dwarf_attr(die, DW_AT_const_value, &attribute) || dwarf_formsdata(&attribute, &value))
		return false;
	*location = (struct location){ LOCATION_VALUE,
				       dwarf_whatform(&attribute) == DW_FORM_sdata
					       ? (uint64_t)value
					       : die_number(die, DW_AT_const_value),
				       REGISTER_NONE };
	return true;
}

static bool read_variable(struct expression_context *context, Dwarf_Die *die, uint64_t address,
			  struct source_variable *variable)
{
	int tag = dwarf_tag(die);

	variable->argument = tag == DW_TAG_formal_parameter;
	if (!variable->argument && tag != DW_TAG_variable)
		return false;
	variable->name = die_string(die, DW_AT_name);
	/* The compiler's own variables are of no interest, but for `this`. */
	return variable->name && !starts_with(variable->name, "__") &&
	       type_of(die, &variable->type) &&
	       (locate(context, die, DW_AT_location, address, &variable->location) ||
		locate_constant(die, &variable->location));
}

static struct dwarf_index *dwarf_at(const struct address_space *space, uint64_t pc, uint64_t *bias)
{
	const struct code_range *range = layout_find(space->layout, pc);

	if (!range || !range->module)
		return NULL;
	*bias = range->bias;
	return module_dwarf(range->module);
}

void variables_list(const struct address_space *space, const struct stack_frame *frame, uint64_t pc,
		    source_variable_vec *variables)
{
	struct expression_context context = { space, &frame->regs, .cfa = frame->cfa };
	struct dwarf_index *index = dwarf_at(space, pc, &context.bias);
	AUTO_VEC die_vec scopes = {};
	struct source_variable variable = {};
	struct location base;

	if (index)
		dwarf_index_scopes(index, pc - context.bias, &scopes);
	if (scopes.count &&
	    locate(&context, scopes.items, DW_AT_frame_base, pc - context.bias, &base))
		context.frame_base = base.value;
	for (size_t i = scopes.count; i--;) {
		die_for_each_child(die, &scopes.items[i])
			if (variables->count < MAX_LISTED_VARIABLES &&
			    read_variable(&context, &die, pc - context.bias, &variable))
				vec_push(variables, variable);
		variable.inline_depth += dwarf_tag(&scopes.items[i]) != DW_TAG_lexical_block;
	}
}

struct global_search {
	struct expression_context context;
	uint64_t pc, address;
	struct source_variable *variable;
};

static enum die_step find_global(Dwarf_Die *die, void *context)
{
	struct global_search *search = context;
	struct source_variable *variable = search->variable;

	if (dwarf_tag(die) == DW_TAG_namespace)
		return DIE_ENTER;
	if (read_variable(&search->context, die, search->pc - search->context.bias, variable) &&
	    variable->location.kind == LOCATION_MEMORY &&
	    search->address - variable->location.value < type_size(&variable->type))
		return DIE_STOP;
	return DIE_SKIP;
}

bool variables_find_global(const struct address_space *space, uint64_t pc, uint64_t address,
			   struct source_variable *variable)
{
	const struct registers none = {};
	struct global_search search = { { space, &none }, pc, address, variable };
	struct dwarf_index *index = dwarf_at(space, pc, &search.context.bias);
	Dwarf_Die unit;

	*variable = (struct source_variable){};
	return index && dwarf_index_unit(index, pc - search.context.bias, &unit) &&
	       die_walk(&unit, find_global, &search);
}

static void format_pointer(const struct address_space *space, Dwarf_Die *type, uint64_t value,
			   struct strbuf *out)
{
	AUTO_ARENA arena = {};
	const char *text = NULL;
	Dwarf_Die target;

	strbuf_printf(out, "0x%" PRIx64, value);
	if (type_of(type, &target) && streq(die_string(&target, DW_AT_name), "char"))
		text = space_text(space, value, MAX_SHOWN_TEXT, &arena);
	if (!text)
		return;
	strbuf_putc(out, ' ');
	text_quote(out, text, strlen(text));
	strbuf_puts(out, strlen(text) == MAX_SHOWN_TEXT ? "..." : "");
}

static bool format_enumerator(Dwarf_Die *type, uint64_t value, uint64_t size, struct strbuf *out)
{
	die_for_each_child(item, type) {
		struct location constant;

		if (locate_constant(&item, &constant) && !memcmp(&constant.value, &value, size) &&
		    dwarf_diename(&item)) {
			strbuf_puts(out, dwarf_diename(&item));
			return true;
		}
	}
	return false;
}

static bool format_value(const struct address_space *space, const struct stack_frame *frame,
			 struct source_variable *variable, struct strbuf *out)
{
	const struct location *location = &variable->location;
	Dwarf_Die *type = &variable->type;
	uint64_t size = type_size(type), encoding = die_number(type, DW_AT_encoding), value;
	int tag = dwarf_tag(type), unused_bits = 64 - 8 * (int)MIN(size, 8);

	if (!size || !location_read(location, space->memory, size, &value) ||
	    (location->kind == LOCATION_REGISTER && !register_known(&frame->regs, location->reg)))
		return false;
	if (type_is_pointer(type))
		format_pointer(space, type, value, out);
	else if (tag == DW_TAG_enumeration_type && format_enumerator(type, value, size, out))
		return true;
	else if (tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type)
		return false;
	else if (encoding == DW_ATE_boolean && value <= 1)
		strbuf_puts(out, value ? "true" : "false");
	else if (encoding == DW_ATE_float && size >= sizeof(float))
		format_float(out,
			     probe_arg_float(&(struct probe_arg){
				     size == sizeof(float) ? VALUE_FLOAT : VALUE_DOUBLE,
				     .bits = value }),
			     size == sizeof(float));
	else if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)
		strbuf_printf(out, "%" PRId64, (int64_t)(value << unused_bits) >> unused_bits);
	else
		strbuf_printf(out, value >> 32 ? "0x%" PRIx64 : "%" PRIu64, value);
	return true;
}

void variables_describe(const struct address_space *space, const struct stack_frame *frame,
			struct frame *frames, size_t count, struct arena *arena)
{
	AUTO_VEC source_variable_vec variables = {};

	variables_list(space, frame, frame_lookup_pc(frame), &variables);
	for (int arguments = 1; arguments >= 0; arguments--) {
		vec_for_each(variable, &variables) {
			struct frame *owner = &frames[MIN(variable->inline_depth, count - 1)];
			AUTO_STRBUF value = {};

			if (variable->argument != arguments ||
			    owner->variable_count == MAX_VARIABLES ||
			    !format_value(space, frame, variable, &value))
				continue;
			if (!owner->variables)
				owner->variables =
					arena_alloc(arena, MAX_VARIABLES * sizeof(struct variable));
			owner->variables[owner->variable_count++] =
				(struct variable){ name_shorten(variable->name, arena),
						   arena_copy(arena, value.data, value.size),
						   arguments };
		}
	}
}
