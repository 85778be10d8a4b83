#include "symbols/places.h"

#include "base/text.h"
#include "symbols/symbolize.h"

/*
 * Every stack passes through these, and unpacking their DWARF costs as much as a minute of
 * sampling. Their symbols are also the names that programmers know: malloc, not __GI___libc_malloc.
 */
#define NAMED_BY_SYMBOLS "libc.so.* ld-linux*"

struct place_key {
	uint64_t module, owner, address, return_address;
};

void places_deinit(struct places *places)
{
	map_deinit(&places->strings);
	map_deinit(&places->modules);
	map_deinit(&places->by_address);
	arena_deinit(&places->arena);
}

const char *places_string(struct places *places, const char *text)
{
	char *kept = text ? map_get(&places->strings, text, strlen(text)) : NULL;

	if (text && !kept) {
		kept = arena_strdup(&places->arena, text);
		map_put(&places->strings, text, strlen(text), kept);
	}
	return kept;
}

const struct code_module *places_module(struct places *places, const struct code_module *module,
					const void *version, size_t version_size)
{
	struct code_module *kept;
	AUTO_STRBUF key = {};

	strbuf_printf(&key, "%d%s%c", !module->problem, module->path, 0);
	strbuf_put(&key, &module->offset, sizeof(module->offset));
	strbuf_put(&key, version, version_size);
	kept = map_get(&places->modules, key.data, key.size);
	if (kept)
		return kept;
	kept = arena_copy(&places->arena, module, sizeof(*module));
	kept->path = places_string(places, module->path);
	kept->build_id = places_string(places, module->build_id);
	kept->problem = places_string(places, module->problem);
	map_put(&places->modules, key.data, key.size, kept);
	return kept;
}

static struct place *add(struct places *places, const struct place_key *key, size_t count)
{
	struct place *place =
		arena_alloc(&places->arena, sizeof(*place) + count * sizeof(place->functions[0]));

	place->address = place->function_address = key->address;
	place->return_address = key->return_address;
	place->count = count;
	map_put(&places->by_address, key, sizeof(*key), place);
	return place;
}

static uint64_t function_start(struct module *module, uint64_t address)
{
	const struct symbol *symbol = symtab_at(module_symbols(module), address);

	return symbol ? symbol->address : module_function_start(module, address);
}

/* Its functions also have the C library's names, which would not tell the two apart. */
static const char *vdso_name(struct module *vdso, const char *name, struct arena *arena)
{
	const struct symbol *own =
		symtab_find(module_symbols(vdso), arena_printf(arena, "__vdso_%s", name));

	return own ? own->name : name;
}

static const struct place *describe(struct places *places, const struct place_key *key,
				    const struct code_module *module, struct code_range range)
{
	uint64_t address = key->address + range.bias;
	struct layout layout = { { &range, 1 } };
	AUTO_ARENA arena = {};
	struct symbolizer symbolizer = { &layout, NULL, &arena,
					 matches_any(base_name(module->path), NAMED_BY_SYMBOLS) };
	struct backtrace named = {};
	struct place *place;

	symbolize(&symbolizer, address, address - key->return_address, &named);
	if (streq(module->path, VDSO_NAME) && named.frames.items->function)
		named.frames.items->function =
			vdso_name(range.module, named.frames.items->function, &arena);
	place = add(places, key, named.frames.count);
	place->module = module;
	if (range.module) {
		place->function_address =
			function_start(range.module, key->address - key->return_address);
		/* It is our own copy, and the files are read only as places need them. */
		((struct code_module *)module)->flaw = module_problem(range.module);
	}
	for (size_t i = 0; i < place->count; i++) {
		const struct frame *frame = &named.frames.items[i];

		place->functions[i] =
			(struct place_function){ places_string(places, frame->function),
						 places_string(places, frame->file), frame->line };
	}
	vec_free(&named.frames);
	symbolizer_deinit(&symbolizer);
	return place;
}

const struct place *places_in_module(struct places *places, const struct code_module *module,
				     const struct code_range *range, uint64_t address,
				     bool return_address)
{
	struct place_key key = { (uintptr_t)module, 0, address - range->bias, return_address };

	return map_get(&places->by_address, KEY(key)) ?: describe(places, &key, module, *range);
}

struct place *places_elsewhere(struct places *places, uint64_t owner, uint64_t address,
			       bool return_address, bool *added)
{
	struct place_key key = { 0, owner, address, return_address };
	struct place *place = map_get(&places->by_address, KEY(key));

	*added = !place;
	return place ?: add(places, &key, 1);
}
