#include "symbols/names.h"

#include <dwarf.h>
#include <libiberty/demangle.h>

#include "base/text.h"
#include "elf/dwarf_index.h"

#define MAX_ORIGIN_STEPS 8
#define MAX_NESTED_FUNCTIONS 4

static bool is_mangled(const char *name)
{
	return starts_with(name, "_Z") || starts_with(name, "_R");
}

const char *name_of_symbol(const char *symbol, struct arena *arena)
{
	char *bare = arena_copy(arena, symbol, strcspn(symbol, "@") ?: strlen(symbol));
	AUTO_FREE char *demangled = is_mangled(bare) ? cplus_demangle(bare, DMGL_AUTO) : NULL;

	return demangled ? arena_strdup(arena, demangled) : bare;
}

const char *name_of_mangled_type(const char *mangled, struct arena *arena)
{
	/* GCC marks a type that is local to its file with a star. */
	AUTO_FREE char *name = cplus_demangle_v3(mangled + (mangled[0] == '*'), DMGL_TYPES);

	return arena_strdup(arena, name);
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

static const char *qualified_name(Dwarf_Die *function, struct arena *arena, int depth)
{
	const char *mangled = mangled_name(function), *name = die_string(function, DW_AT_name);
	Dwarf_Die declaration = declaration_of(*function);
	AUTO_VEC die_vec scopes = {};
	AUTO_STRBUF prefix = {};

	if (is_mangled(mangled))
		return name_of_symbol(mangled, arena);
	if (!name || is_plain_c(function) || depth > MAX_NESTED_FUNCTIONS)
		return arena_strdup(arena, name);

	/* GCC gives no mangled name to a function that is local to its file. */
	die_ancestors(&declaration, &scopes);
	vec_for_each(scope, &scopes) {
		int tag = dwarf_tag(scope);
		const char *part = die_string(scope, DW_AT_name);

		if (tag == DW_TAG_subprogram) {
			prefix.size = 0;
			part = qualified_name(scope, arena, depth + 1);
		} else if (tag == DW_TAG_namespace) {
			part = part ?: "(anonymous namespace)";
		} else if (tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
			   tag == DW_TAG_union_type) {
			part = part
				       ?: starts_with(name, "operator()") ? "{lambda}"
									  : "{unnamed type}";
		} else {
			continue;
		}
		if (part)
			strbuf_printf(&prefix, "%s::", part);
	}
	return arena_printf(arena, "%s%s", strbuf_string(&prefix), name);
}

const char *name_of_function(Dwarf_Die *function, struct arena *arena)
{
	return qualified_name(function, arena, 0);
}
