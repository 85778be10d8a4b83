#include "diagnose/addresses.h"

#define WIDEST_STEP 256 /* of a copy that moves four of the widest vectors at a time */
#define LINK_SHIFT 12
#define MALLOC_ALIGNMENT 16
/* With more mapped than this, over one number in 16 matches the low half of some address. */
#define MOST_FOR_TRUNCATION (256ULL << 20)

bool is_usable(const struct scene *s, uint64_t address)
{
	return has_access(snapshot_mapping_at(s->snapshot, address), MAP_DATA);
}

uint64_t distance_to_mapping(const struct scene *s, uint64_t address)
{
	const struct mapping *below = snapshot_mapping_below(s->snapshot, address);
	const struct mapping *above = snapshot_mapping_above(s->snapshot, address);

	return MIN(below ? address - below->end : UINT64_MAX,
		   above ? above->start - address : UINT64_MAX);
}

const struct mapping *mapping_just_below(const struct scene *s)
{
	const struct mapping *below = snapshot_mapping_below(s->snapshot, s->address);
	uint32_t needed = s->bad_access == BAD_ACCESS_WRITE ? FT_MAP_WRITE : FT_MAP_READ;
	uint64_t reach = s->access ? MAX(s->access->size, sizeof(uint64_t)) : sizeof(uint64_t);

	if (!is_data_access(s) || !has_access(below, needed))
		return NULL;
	/* An unrolled loop need not touch its lowest address first. */
	if (reach > sizeof(uint64_t))
		reach = s->pointer % reach ? reach : WIDEST_STEP;
	return s->address - below->end < reach ? below : NULL;
}

const struct mapping *before_truncation(const struct scene *s)
{
	uint32_t low = s->pointer,
		 needed = s->bad_access == BAD_ACCESS_JUMP ? FT_MAP_EXEC : MAP_DATA;
	const struct mapping *found = NULL;
	uint64_t total = 0;

	if (s->pointer != low && s->pointer != (uint64_t)(int32_t)low)
		return NULL;
	vec_for_each(mapping, &s->snapshot->mappings) {
		uint64_t size = mapping->end - mapping->start;

		if (!(mapping->start >> 32) || !has_access(mapping, needed) || size > NEAR_MAPPING)
			continue;
		total += size;
		if ((uint32_t)(low - mapping->start) < size)
			found = mapping;
	}
	return total <= MOST_FOR_TRUNCATION ? found : NULL;
}

static bool is_in_heap(const struct scene *s, uint64_t address)
{
	const struct mapping *mapping = snapshot_mapping_at(s->snapshot, address);

	if (address + (1 << LINK_SHIFT) > s->snapshot->heap_start &&
	    address < s->snapshot->heap_end)
		return true;
	/* Other threads' heaps are anonymous mappings. */
	return address >> 32 && has_access(mapping, FT_MAP_WRITE) && !mapping->file &&
	       mapping->end - mapping->start <= NEAR_MAPPING;
}

/* The link is the next free block's address, or 0, XORed with the number of its own page. */
bool is_freed_link(const struct scene *s)
{
	uint64_t next = 0;

	if (s->pointer < s->arch->user_end >> LINK_SHIFT)
		return is_in_heap(s, s->pointer << LINK_SHIFT);
	/* That is undone exactly if the two blocks are in one page, and nearly if they are close.
	 */
	for (uint64_t rest = s->pointer; rest; rest >>= LINK_SHIFT)
		next ^= rest;
	return s->pointer < s->arch->user_end && next % MALLOC_ALIGNMENT == 0 &&
	       is_in_heap(s, next);
}

const struct unmapping *last_unmapping(const struct scene *s, uint64_t address)
{
	const struct unmapping *last = NULL;

	vec_for_each(gone, &s->snapshot->unmappings)
		if (address >= gone->start && address < gone->end && gone->time <= s->fault->time &&
		    (!last || gone->time > last->time))
			last = gone;
	return last;
}
