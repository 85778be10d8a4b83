#include "elf/dwarf_index.h"

#include <dwarf.h>

#include "elf/split_unit.h"

/* Any number of entries can share one long list of ranges, so its length bounds nothing. */
#define MAX_RANGES (4 << 20)
#define MAX_LOOKUP_RANGES (1 << 20)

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
	struct split_units *split_units;
	size_t ranges_read;
};

struct walk {
	enum die_step (*visit)(Dwarf_Die *die, void *context);
	void *context;
	bool stopped;
};

/* As dwarf_siblingof(), given the zero that ends an entry's children. The image has slack for it.
 */
static int sibling_after(Dwarf_Die *die, uint8_t *end, Dwarf_Die *next)
{
	next->addr = end + 1;
	if (!end[1])
		return 1;
	return dwarf_die_addr_die(dwarf_cu_getdwarf(die->cu), end + 1, next) && next->cu == die->cu
		       ? 0
		       : -1;
}

/*
 * Returns the zero that ends the children; or NULL if the walk is over. It goes on from there,
 * since dwarf_siblingof() would read them all again, or follow a link that leads back among them.
 */
static uint8_t *walk_children(struct walk *walk, Dwarf_Die die, int depth)
{
	Dwarf_Die child, next = {};
	int result = 0;

	for (; !result; die = next) {
		enum die_step step = walk->visit(&die, walk->context);
		uint8_t *end;

		walk->stopped = step == DIE_STOP;
		if (walk->stopped)
			return NULL;
		if (step == DIE_ENTER && depth < MAX_DIE_DEPTH && !dwarf_child(&die, &child)) {
			end = walk_children(walk, child, depth + 1);
			result = end ? sibling_after(&die, end, &next) : -1;
		} else {
			result = dwarf_siblingof(&die, &next);
		}
		if (result < 0)
			return NULL;
	}
	return die.addr;
}

bool die_walk(Dwarf_Die *parent, enum die_step visit(Dwarf_Die *die, void *context), void *context)
{
	struct walk walk = { visit, context };
	Dwarf_Die child;

	if (!dwarf_child(parent, &child))
		walk_children(&walk, child, 0);
	return walk.stopped;
}

bool dwarf_index_is_partial(const struct dwarf_index *index)
{
	return index->ranges_read == MAX_RANGES;
}

static void add_ranges(struct dwarf_index *index, range_vec *ranges, Dwarf_Die *die, size_t unit)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; !dwarf_index_is_partial(index) &&
			       (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		index->ranges_read++;
		/* Linkers move code that they discarded to address 0 or 1. */
		if (start > 1 && start < end)
			vec_push(ranges, { start, end, *die, unit });
	}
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

struct dwarf_index *dwarf_index_create(Dwarf *dwarf, struct split_units *split_units)
{
	struct dwarf_index *index = must_calloc(1, sizeof(*index));
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	index->split_units = split_units;
	while (!dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL)) {
		if (!die.addr)
			continue;
		add_ranges(index, &index->unit_ranges, &die, index->units.count);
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

struct function_search {
	struct dwarf_index *index;
	range_vec *functions;
};

/* Functions can be anywhere: a lambda's is inside a class inside another function. */
static enum die_step add_function(Dwarf_Die *die, void *context)
{
	struct function_search *search = context;
	int tag = dwarf_tag(die);

	if (tag == DW_TAG_subprogram)
		add_ranges(search->index, search->functions, die, 0);
	return tag == DW_TAG_inlined_subroutine ? DIE_SKIP : DIE_ENTER;
}

static void index_unit(struct dwarf_index *index, struct unit *unit, Dwarf_Die die)
{
	unit->indexed = true;
	split_unit_follow(index->split_units, &die);
	die_walk(&die, add_function, &(struct function_search){ index, &unit->functions });
	vec_sort(&unit->functions, by_start);
}

struct scope_search {
	uint64_t address;
	size_t ranges_read;
	Dwarf_Die found;
};

static enum die_step find_inner_scope(Dwarf_Die *die, void *context)
{
	struct scope_search *search = context;
	Dwarf_Addr base, start, end;
	int tag = dwarf_tag(die);

	if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block)
		return DIE_SKIP;
	for (ptrdiff_t at = 0; search->ranges_read++ < MAX_LOOKUP_RANGES &&
			       (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		if (search->address >= start && search->address < end) {
			search->found = *die;
			return DIE_STOP;
		}
	}
	/* A block with no addresses of its own only groups its children. */
	return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges) ? DIE_SKIP
										    : DIE_ENTER;
}

void dwarf_index_scopes(struct dwarf_index *index, uint64_t address, die_vec *scopes)
{
	struct range *range = find_range(&index->unit_ranges, address);
	struct scope_search search = { address };
	struct unit *unit;

	if (!range)
		return;
	unit = &index->units.items[range->unit];
	if (!unit->indexed)
		index_unit(index, unit, range->die);
	range = find_range(&unit->functions, address);
	if (!range)
		return;
	search.found = range->die;
	do
		vec_push(scopes, search.found);
	while (scopes->count < MAX_DIE_DEPTH &&
	       die_walk(vec_last(scopes), find_inner_scope, &search));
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
