#include "model/snapshot.h"

void snapshot_deinit(struct snapshot *snapshot)
{
	vec_for_each(thread, &snapshot->threads)
		vec_free(&thread->handled);
	vec_for_each(history, &snapshot->histories)
		vec_free(&history->events);
	vec_free(&snapshot->argv);
	vec_free(&snapshot->threads);
	vec_free(&snapshot->mappings);
	vec_free(&snapshot->files);
	vec_free(&snapshot->former_modules);
	vec_free(&snapshot->semaphores);
	vec_free(&snapshot->histories);
	vec_free(&snapshot->events);
	memory_deinit(&snapshot->memory);
	arena_deinit(&snapshot->arena);
}

const struct mapping *snapshot_mapping_at(const struct snapshot *snapshot, uint64_t address)
{
	size_t rank = vec_rank(&snapshot->mappings, start, address);
	const struct mapping *mapping = rank ? &snapshot->mappings.items[rank - 1] : NULL;

	return mapping && address < mapping->end ? mapping : NULL;
}

const struct mapping *snapshot_mapping_below(const struct snapshot *snapshot, uint64_t address)
{
	size_t rank = vec_rank(&snapshot->mappings, end, address);

	return rank ? &snapshot->mappings.items[rank - 1] : NULL;
}

const struct mapping *snapshot_mapping_above(const struct snapshot *snapshot, uint64_t address)
{
	size_t rank = vec_rank(&snapshot->mappings, start, address);

	return rank < snapshot->mappings.count ? &snapshot->mappings.items[rank] : NULL;
}
