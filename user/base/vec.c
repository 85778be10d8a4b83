#include "base/vec.h"

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	if (items && wanted <= *capacity)
		return items;
	*capacity = MAX(wanted, MAX(*capacity * 2, 4));
	return must_realloc(items, *capacity, item_size);
}

void vec_close_gap(void *items, size_t *count, size_t index, size_t how_many, size_t item_size)
{
	char *gap;

	if (!how_many)
		return;
	gap = (char *)items + index * item_size;
	*count -= how_many;
	memmove(gap, gap + how_many * item_size, (*count - index) * item_size);
}

size_t vec_rank_at(const void *items, size_t count, size_t item_size, size_t offset, uint64_t key)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		uint64_t value;

		memcpy(&value, (const char *)items + middle * item_size + offset, sizeof(value));
		if (value <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
