#include "diagnose/lock_names.h"

#include <inttypes.h>

#include "base/text.h"
#include "diagnose/variables.h"
#include "symbols/names.h"

#define SEARCHED_FRAMES 8
#define LARGEST_LOCK 56

static const struct symbol *symbol_at(const struct address_space *space, uint64_t address,
				      uint64_t *offset)
{
	const struct code_range *owner = layout_owner(space->layout, address);
	const struct symbol *symbol =
		owner ? symtab_at(module_symbols(owner->module), address - owner->bias) : NULL;

	*offset = symbol ? address - owner->bias - symbol->address : 0;
	return symbol;
}

const char *lock_name_by_symbol(const struct address_space *space, uint64_t address,
				struct arena *arena)
{
	uint64_t offset;
	const struct symbol *symbol = symbol_at(space, address, &offset);
	const char *name = symbol ? name_of_symbol(symbol->name, arena) : NULL;

	if (!name || !offset || symbol->size <= LARGEST_LOCK)
		return name;
	return arena_printf(arena, "%s+0x%" PRIx64, name, offset);
}

/* The way into an object, as far as the lock: the members of that are its library's affair. */
static const char *path_in(Dwarf_Die type, uint64_t offset, struct arena *arena)
{
	AUTO_STRBUF path = {};
	char *inner;

	type_descend(&type, offset, &path);
	strbuf_string(&path);
	inner = strstr(path.data, "._M_") ?: strstr(path.data, ".__");
	return arena_copy(arena, path.data, inner ? (size_t)(inner - path.data) : path.size);
}

static const char *name_within(const struct source_variable *variable, uint64_t address,
			       struct arena *arena)
{
	uint64_t offset = address - variable->location.value;
	Dwarf_Die type = variable->type;

	if (variable->location.kind != LOCATION_MEMORY || offset >= type_size(&type))
		return NULL;
	return arena_printf(arena, "%s%s", variable->name, path_in(type, offset, arena));
}

/* `members_only` passes over a pointer to the lock itself, which says little about which it is. */
static const char *name_through(const struct address_space *space, const struct stack_frame *frame,
				struct source_variable *variable, uint64_t address,
				bool members_only, struct arena *arena)
{
	const struct location *location = &variable->location;
	const char *path;
	uint64_t pointer;
	Dwarf_Die target;

	if (!type_is_pointer(&variable->type) || !type_of(&variable->type, &target) ||
	    (location->kind == LOCATION_REGISTER && !register_known(&frame->regs, location->reg)) ||
	    !location_read(location, space->memory, sizeof(pointer), &pointer) ||
	    address - pointer >= type_size(&target))
		return NULL;
	path = path_in(target, address - pointer, arena);
	if (*path == '.')
		return arena_printf(arena, "%s->%s", variable->name, path + 1);
	return members_only || streq(variable->name, "this")
		       ? NULL
		       : arena_printf(arena, "*%s", variable->name);
}

/* The C library has its own names for the lock, if its debug info is installed. */
static bool is_in_c_library(const struct address_space *space, const struct stack_frame *frame)
{
	const struct code_range *range = layout_find(space->layout, frame_lookup_pc(frame));

	return !range || frame_is_runtime(&(struct frame){ .module = range->path });
}

static const char *name_in_frame(const struct address_space *space, const struct stack_frame *frame,
				 uint64_t address, bool members_only, struct arena *arena)
{
	AUTO_VEC source_variable_vec variables = {};
	const char *name = NULL;

	variables_list(space, frame, frame_lookup_pc(frame), &variables);
	vec_for_each(variable, &variables)
		name = name_within(variable, address, arena)
			       ?: name_through(space, frame, variable, address, members_only, arena)
			       ?: name;
	return name;
}

const char *lock_name_by_variable(const struct address_space *space, const struct registers *regs,
				  uint64_t address, struct arena *arena)
{
	CLEANUP(stack_deinit) struct stack stack = {};
	struct source_variable global;
	uint64_t offset;
	const struct symbol *symbol = symbol_at(space, address, &offset);
	const char *name = NULL;

	if (symbol && !offset && symbol->size <= LARGEST_LOCK)
		return NULL;
	unwind_briefly(space, regs, SEARCHED_FRAMES, 0, &stack);
	for (int members_only = 1; members_only >= (symbol != NULL); members_only--) {
		vec_for_each(frame, &stack.frames) {
			if (name || is_in_c_library(space, frame))
				continue;
			if (!symbol)
				name = name_in_frame(space, frame, address, members_only, arena);
			else if (variables_find_global(space, frame_lookup_pc(frame), address,
						       &global))
				name = name_within(&global, address, arena);
		}
	}
	return name ? name_shorten(name, arena) : NULL;
}
