#include "symbols/names.h"

#include <dwarf.h>

#include "base/text.h"
#include "elf/dwarf_index.h"
#include "model/report.h"
#include "symbols/demangle.h"

#define MAX_ORIGIN_STEPS 8
#define MAX_NESTED_FUNCTIONS 4
#define MAX_NAME_SIZE 4096
#define MAX_READ_SIZE 65536

static bool is_mangled(const char *name)
{
	return starts_with(name, "_Z") || starts_with(name, "_R");
}

const char *name_shorten(const char *name, struct arena *arena)
{
	size_t length = name ? strnlen(name, MAX_READ_SIZE) : 0;
	AUTO_STRBUF shorter = {};
	AUTO_ARENA scratch = {};

	if (length <= MAX_NAME_SIZE)
		return arena_strdup(arena, name);
	function_abbreviate(&shorter, arena_copy(&scratch, name, length), MAX_NAME_SIZE);
	return arena_printf(arena, "%.*s%s", MAX_NAME_SIZE, strbuf_string(&shorter),
			    shorter.size > MAX_NAME_SIZE || length == MAX_READ_SIZE ? "..." : "");
}

const char *name_of_symbol(const char *symbol, struct arena *arena)
{
	AUTO_ARENA scratch = {};
	char *bare = arena_copy(&scratch, symbol, strnlen(symbol, MAX_READ_SIZE));

	bare[strcspn(bare, "@") ?: strlen(bare)] = '\0';
	return name_shorten(is_mangled(bare) ? demangle_symbol(bare, &scratch) ?: bare : bare,
			    arena);
}

const char *name_of_mangled_type(const char *mangled, struct arena *arena)
{
	AUTO_ARENA scratch = {};

	/* GCC marks a type that is local to its file with a star. */
	return name_shorten(demangle_type(mangled + (mangled[0] == '*'), &scratch), arena);
}

static const char *mangled_name(Dwarf_Die *function)
{
	return die_string(function, DW_AT_linkage_name)
		       ?: die_string(function, DW_AT_MIPS_linkage_name);
}

const char *linkage_name(Dwarf_Die *function)
{
	return mangled_name(function) ?: die_string(function, DW_AT_name);
}

/* The entry that stands inside the function's namespace or class. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	for (int i = 0; i < MAX_ORIGIN_STEPS; i++) {
		Dwarf_Attribute link;

		if (!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
		    !dwarf_attr(&die, DW_AT_specification, &link))
			break;
		if (!dwarf_formref_die(&link, &die))
			break;
	}
	return die;
}

static bool is_plain_c(Dwarf_Die *die)
{
	Dwarf_Die unit;
	int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11 || language == DW_LANG_Mips_Assembler;
}

static const char *scope_name(Dwarf_Die *scope, const char *function)
{
	const char *name = die_string(scope, DW_AT_name);

	switch (dwarf_tag(scope)) {
	case DW_TAG_namespace:
		return name ?: "(anonymous namespace)";
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		return name ?: starts_with(function, "operator()") ? "{lambda}" : "{unnamed type}";
	default:
		return NULL;
	}
}

static const char *qualified_name(Dwarf_Die *function, struct arena *arena, int depth)
{
	const char *mangled = mangled_name(function), *name = die_string(function, DW_AT_name);
	Dwarf_Die declaration = declaration_of(*function);
	AUTO_VEC die_vec scopes = {};
	AUTO_ARENA scratch = {};
	AUTO_STRBUF whole = {};
	size_t first;

	if (is_mangled(mangled))
		return name_of_symbol(mangled, arena);
	if (!name || is_plain_c(function) || depth > MAX_NESTED_FUNCTIONS)
		return name_shorten(name, arena);

	/* GCC gives no mangled name to a function that is local to its file. */
	die_ancestors(&declaration, &scopes);
	/* The innermost function around it has the rest of the scopes in its own name. */
	for (first = scopes.count; first;)
		if (dwarf_tag(&scopes.items[--first]) == DW_TAG_subprogram)
			break;
	for (size_t i = first; i < scopes.count; i++) {
		Dwarf_Die *scope = &scopes.items[i];
		const char *part = dwarf_tag(scope) == DW_TAG_subprogram
					   ? qualified_name(scope, &scratch, depth + 1)
					   : name_shorten(scope_name(scope, name), &scratch);

		if (part)
			strbuf_printf(&whole, "%s::", part);
	}
	strbuf_puts(&whole, name_shorten(name, &scratch));
	return name_shorten(strbuf_string(&whole), arena);
}

const char *name_of_function(Dwarf_Die *function, struct arena *arena)
{
	return qualified_name(function, arena, 0);
}
