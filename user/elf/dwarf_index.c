#include "elf/dwarf_index.h"

#include <dwarf.h>

struct range {
	uint64_t start, end;
	Dwarf_Die die;
	size_t unit;
};

typedef VEC(struct range) range_vec;

struct unit {
	bool indexed;
	range_vec functions;
};

struct dwarf_index {
	range_vec unit_ranges;
	VEC(struct unit) units;
};

static void add_ranges(range_vec *ranges, Dwarf_Die *die, size_t unit)
{
	Dwarf_Addr base, start, end;

	/* Linkers move code that they discarded to address 0 or 1. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start > 1 && start < end)
			vec_push(ranges, { start, end, *die, unit });
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct range *)a)->start, ((const struct range *)b)->start);
}

static struct range *find_range(const range_vec *ranges, uint64_t address)
{
	size_t rank = vec_rank(ranges, start, address);

	/* Units that each had a copy of an inline function all claim the one that was kept. */
	for (size_t i = rank; i && i + 16 > rank; i--)
		if (address < ranges->items[i - 1].end)
			return &ranges->items[i - 1];
	return NULL;
}

struct dwarf_index *dwarf_index_create(Dwarf *dwarf)
{
	struct dwarf_index *index = must_calloc(1, sizeof(*index));
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	while (!dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL)) {
		if (!die.addr)
			continue;
		add_ranges(&index->unit_ranges, &die, index->units.count);
		vec_add(&index->units);
	}
	vec_sort(&index->unit_ranges, by_start);
	return index;
}

void dwarf_index_destroy(struct dwarf_index *index)
{
	if (!index)
		return;
	vec_for_each(unit, &index->units)
		vec_free(&unit->functions);
	vec_free(&index->units);
	vec_free(&index->unit_ranges);
	free(index);
}

bool dwarf_index_unit(struct dwarf_index *index, uint64_t address, Dwarf_Die *unit)
{
	const struct range *range = find_range(&index->unit_ranges, address);

	if (range)
		*unit = range->die;
	return range;
}

/* Functions can be anywhere: a lambda's is inside a class inside another function. */
static void add_functions(range_vec *functions, Dwarf_Die *parent, int depth)
{
	if (depth > MAX_DIE_DEPTH)
		return;
	die_for_each_child(child, parent) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_subprogram)
			add_ranges(functions, &child, 0);
		if (tag != DW_TAG_inlined_subroutine)
			add_functions(functions, &child, depth + 1);
	}
}

static void index_unit(struct unit *unit, Dwarf_Die *die)
{
	Dwarf_Die split = {};
	uint8_t type;

	unit->indexed = true;
	if (!dwarf_cu_info(die->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) &&
	    type == DW_UT_skeleton && split.addr)
		die = &split;
	add_functions(&unit->functions, die, 0);
	vec_sort(&unit->functions, by_start);
}

static bool find_inner_scope(Dwarf_Die *parent, uint64_t address, Dwarf_Die *found, int depth)
{
	die_for_each_child(child, parent) {
		int tag = dwarf_tag(&child);

		if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block)
			continue;
		if (dwarf_haspc(&child, address) > 0) {
			*found = child;
			return true;
		}
		/* A block with no addresses of its own only groups its children. */
		if (!dwarf_hasattr(&child, DW_AT_low_pc) && !dwarf_hasattr(&child, DW_AT_ranges) &&
		    depth < MAX_DIE_DEPTH && find_inner_scope(&child, address, found, depth + 1))
			return true;
	}
	return false;
}

void dwarf_index_scopes(struct dwarf_index *index, uint64_t address, die_vec *scopes)
{
	struct range *range = find_range(&index->unit_ranges, address);
	struct unit *unit;
	Dwarf_Die scope;

	if (!range)
		return;
	unit = &index->units.items[range->unit];
	if (!unit->indexed)
		index_unit(unit, &range->die);
	range = find_range(&unit->functions, address);
	if (!range)
		return;
	scope = range->die;
	do
		vec_push(scopes, scope);
	while (scopes->count < MAX_DIE_DEPTH &&
	       find_inner_scope(vec_last(scopes), address, &scope, 0));
}

void die_ancestors(Dwarf_Die *die, die_vec *ancestors)
{
	Dwarf_Die parent;

	if (!dwarf_diecu(die, &parent, NULL, NULL))
		return;
	/* Entries are stored in order, so the way down is through the last child not past ours. */
	while (parent.addr != die->addr && ancestors->count < MAX_DIE_DEPTH) {
		Dwarf_Die next = {};

		vec_push(ancestors, parent);
		die_for_each_child(child, &parent) {
			if (child.addr > die->addr)
				break;
			next = child;
		}
		if (!next.addr)
			break;
		parent = next;
	}
}

const char *die_string(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute value;

	return dwarf_formstring(dwarf_attr_integrate(die, attribute, &value));
}

uint64_t die_number(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute value;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &value), &number) ? 0 : number;
}

bool die_reference(Dwarf_Die *die, unsigned int attribute, Dwarf_Die *target)
{
	Dwarf_Attribute value;

	return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &value), target);
}
