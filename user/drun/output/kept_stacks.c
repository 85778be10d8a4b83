#include "drun/output/kept_stacks.h"

/* Nothing says that a thread has gone, so with this many the oldest half is dropped. */
#define MAX_THREADS 16384

struct kept {
	uint64_t switches, time;
	size_t size;
	uint64_t words[];
};

static void drop_older(struct map *stacks, uint64_t time)
{
	map_for_each(entry, stacks)
		if (((const struct kept *)entry->value)->time <= time)
			free(map_remove(stacks, entry->key, entry->key_size));
}

static uint64_t mean_time(const struct map *stacks)
{
	uint64_t mean = 0;

	map_for_each(entry, stacks)
		mean += ((const struct kept *)entry->value)->time / stacks->count + 1;
	return mean;
}

void d_kept_stacks_add(struct map *stacks, const struct d_decoder *decoder, uint64_t switches)
{
	struct kept *kept = must_calloc(1, sizeof(*kept) + decoder->stack_size);

	*kept = (struct kept){ switches, decoder->time, decoder->stack_size };
	memcpy(kept->words, decoder->stack, decoder->stack_size);
	free(map_remove(stacks, KEY(decoder->tid)));
	if (stacks->count == MAX_THREADS)
		drop_older(stacks, mean_time(stacks));
	map_put(stacks, KEY(decoder->tid), kept);
}

void d_kept_stacks_recall(const struct map *stacks, struct d_decoder *decoder, uint64_t switches)
{
	const struct kept *kept = map_get(stacks, KEY(decoder->tid));

	decoder->lacks_stack = !kept || kept->switches != switches;
	decoder->stack = decoder->lacks_stack ? NULL : (const void *)kept->words;
	decoder->stack_size = decoder->lacks_stack ? 0 : kept->size;
}

void d_kept_stacks_deinit(struct map *stacks)
{
	drop_older(stacks, UINT64_MAX);
	map_deinit(stacks);
}
