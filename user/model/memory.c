#include "model/memory.h"

static uint64_t region_end(const struct memory_region *region)
{
	return region->address + region->bytes.size;
}

void memory_add(struct memory *memory, uint64_t address, const void *bytes, size_t size)
{
	if (!size || address + size < address)
		return;
	if (!memory->regions.count || region_end(vec_last(&memory->regions)) != address)
		vec_add(&memory->regions)->address = address;
	strbuf_put(&vec_last(&memory->regions)->bytes, bytes, size);
}

static int by_address(const void *a, const void *b)
{
	return COMPARE(((const struct memory_region *)a)->address,
		       ((const struct memory_region *)b)->address);
}

void memory_finish(struct memory *memory)
{
	struct memory_region *kept = NULL;

	vec_sort(&memory->regions, by_address);
	vec_for_each(region, &memory->regions) {
		if (!kept || region->address > region_end(kept)) {
			kept = kept ? kept + 1 : region;
			*kept = *region;
			continue;
		}
		if (region_end(region) > region_end(kept))
			strbuf_put(&kept->bytes,
				   region->bytes.data + (region_end(kept) - region->address),
				   region_end(region) - region_end(kept));
		strbuf_deinit(&region->bytes);
	}
	memory->regions.count = kept ? kept - memory->regions.items + 1 : 0;
}

void memory_deinit(struct memory *memory)
{
	vec_for_each(region, &memory->regions)
		strbuf_deinit(&region->bytes);
	vec_free(&memory->regions);
}

size_t memory_view(const struct memory *memory, uint64_t address, const uint8_t **bytes)
{
	size_t rank = vec_rank(&memory->regions, address, address);
	const struct memory_region *region = rank ? &memory->regions.items[rank - 1] : NULL;

	*bytes = NULL;
	if (!region || address >= region_end(region))
		return 0;
	*bytes = (const uint8_t *)region->bytes.data + (address - region->address);
	return region_end(region) - address;
}

bool memory_read(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	const uint8_t *bytes;

	if (memory_view(memory, address, &bytes) < size || !bytes)
		return false;
	memcpy(buffer, bytes, size);
	return true;
}

void memory_patch(struct memory *memory, uint64_t address, const void *bytes, size_t size)
{
	const uint8_t *there;

	memory_add(memory, address, bytes, size);
	memory_finish(memory);
	if (memory_view(memory, address, &there) >= size && there)
		memcpy((uint8_t *)there, bytes, size);
}
