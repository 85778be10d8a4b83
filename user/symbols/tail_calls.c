#include "symbols/tail_calls.h"

#include <dwarf.h>

#include "base/text.h"
#include "symbols/names.h"

#define MAX_VISITS 64

struct function {
	const struct code_range *range;
	Dwarf_Die die;
};

struct search {
	struct function goal;
	struct tail_calls path, found;
	int paths, visits;
	bool uncertain;
};

static bool function_at(const struct code_range *range, uint64_t module_address,
			struct function *function)
{
	struct dwarf_index *index = range && range->module ? module_dwarf(range->module) : NULL;
	AUTO_VEC die_vec scopes = {};

	if (index)
		dwarf_index_scopes(index, module_address, &scopes);
	if (scopes.count)
		*function = (struct function){ range, scopes.items[0] };
	return scopes.count;
}

static enum die_step add_call_site(Dwarf_Die *die, void *sites)
{
	int tag = dwarf_tag(die);

	if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
		vec_push((die_vec *)sites, *die);
	return tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ? DIE_ENTER
									       : DIE_SKIP;
}

static uint64_t address_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr address;

	return dwarf_formaddr(dwarf_attr(die, name, &attribute), &address) ? 0 : address;
}

static uint64_t return_address_of(Dwarf_Die *site)
{
	return address_of(site, DW_AT_call_return_pc) ?: address_of(site, DW_AT_low_pc);
}

static bool function_named(const struct code_range *range, const char *name,
			   struct function *function)
{
	const struct symbol *symbol = symtab_find(module_symbols(range->module), name);

	return symbol && symbol->type == STT_FUNC && function_at(range, symbol->address, function);
}

static bool target_of(struct search *search, const struct code_range *range, Dwarf_Die *site,
		      struct function *target)
{
	Dwarf_Addr base, start, end;
	Dwarf_Attribute attribute;
	const char *name;
	Dwarf_Die origin;

	if (!dwarf_formref_die(dwarf_attr(site, DW_AT_call_origin, &attribute)
				       ?: dwarf_attr(site, DW_AT_abstract_origin, &attribute),
			       &origin))
		return false;
	if (dwarf_ranges(&origin, 0, &base, &start, &end) > 0)
		return function_at(range, start, target);
	name = linkage_name(&origin);
	if (streq(name, linkage_name(&search->goal.die))) {
		*target = search->goal;
		return true;
	}
	return name && (function_named(range, name, target) ||
			function_named(search->goal.range, name, target));
}

static void follow(struct search *search, const struct code_range *range, Dwarf_Die *site)
{
	struct tail_calls *path = &search->path;
	AUTO_VEC die_vec sites = {};
	struct function function;

	if (++search->visits > MAX_VISITS || !target_of(search, range, site, &function)) {
		search->uncertain = true;
		return;
	}
	if (function.die.addr == search->goal.die.addr) {
		search->found = *path;
		search->paths++;
		return;
	}
	die_walk(&function.die, add_call_site, &sites);
	vec_for_each(jump, &sites) {
		uint64_t after = return_address_of(jump), bias = function.range->bias;
		uint64_t address = after ?: address_of(jump, DW_AT_call_pc);

		if (!dwarf_hasattr(jump, DW_AT_call_tail_call) &&
		    !dwarf_hasattr(jump, DW_AT_GNU_tail_call))
			continue;
		search->uncertain |= !address || path->count == MAX_TAIL_CALLS;
		if (search->uncertain)
			return;
		path->calls[path->count].address = address + bias;
		path->calls[path->count++].lookup = address + bias - (after != 0);
		follow(search, function.range, jump);
		path->count--;
	}
}

void tail_calls_find(const struct layout *layout, uint64_t callee, uint64_t return_address,
		     struct tail_calls *chain)
{
	const struct code_range *inner = layout_find(layout, callee);
	const struct code_range *outer = layout_find(layout, return_address - 1);
	AUTO_VEC die_vec sites = {};
	struct search search = {};
	struct function caller;

	chain->count = 0;
	if (!inner || !outer || !function_at(inner, callee - inner->bias, &search.goal) ||
	    !function_at(outer, return_address - 1 - outer->bias, &caller))
		return;
	die_walk(&caller.die, add_call_site, &sites);
	vec_for_each(site, &sites)
		if (return_address_of(site) == return_address - outer->bias)
			follow(&search, outer, site);
	if (search.paths == 1 && !search.uncertain)
		*chain = search.found;
}
