#include "target/code_map.h"

/* Adds a copy of the part of a mapping between two addresses, if there is any. */
static void add_part(struct code_map *map, struct file_cache *cache, struct cached_mapping whole,
		     uint64_t start, uint64_t end, uint64_t time)
{
	if (start >= end)
		return;
	vec_push(&map->mappings, { { file_cache_retain(cache, whole.cached),
				     whole.path ? must_strdup(whole.path) : NULL, start, end,
				     whole.offset + (start - whole.start), whole.anchor },
				   time,
				   FOREVER });
	map->changes++;
}

static bool covers(const struct cached_mapping *old, const struct cached_mapping *new)
{
	return old->start <= new->start && old->end >= new->end && old->cached == new->cached &&
	       !old->path == !new->path &&
	       (!new->path || old->start - old->offset == new->start - new->offset);
}

static bool is_in_gap(const struct cached_mapping *code, const struct ft_code_gap *gap)
{
	return code->start < gap->end && code->end > gap->start;
}

bool code_map_has_file_at(const struct code_map *map, uint64_t start, uint64_t end)
{
	vec_for_each(mapping, &map->mappings)
		if (mapping->until == FOREVER && mapping->code.cached &&
		    mapping->code.start < end && mapping->code.end > start)
			return true;
	return false;
}

/* We do not hear of munmap(). Code that is gone runs no more, and ends when it is replaced. */
void code_map_add(struct code_map *map, struct file_cache *cache, const struct cached_mapping *code,
		  uint64_t time)
{
	if (is_in_gap(code, &map->gap))
		time = MAX(time, map->gap.last);
	for (size_t i = 0, count = map->mappings.count; i < count; i++) {
		struct timed_mapping old = map->mappings.items[i];

		if (old.until != FOREVER || old.code.end <= code->start ||
		    old.code.start >= code->end)
			continue;
		if (covers(&old.code, code))
			return;
		map->mappings.items[i].until = time;
		add_part(map, cache, old.code, old.code.start, code->start, MAX(time, old.from));
		add_part(map, cache, old.code, code->end, old.code.end, MAX(time, old.from));
	}
	if (code->cached)
		file_cache_examine(cache, code->cached);
	add_part(map, cache, *code, code->start, code->end, time);
}

void code_map_add_gap(struct code_map *map, const struct ft_code_gap *gap)
{
	map->gap = *gap;
	map->changes++;
	vec_for_each(mapping, &map->mappings)
		if (is_in_gap(&mapping->code, gap) && mapping->from <= gap->last)
			mapping->until = MIN(mapping->until, gap->first);
}

void code_map_inherit(struct code_map *map, struct file_cache *cache, const struct code_map *parent)
{
	vec_for_each(mapping, &parent->mappings)
		if (mapping->until == FOREVER)
			add_part(map, cache, mapping->code, mapping->code.start, mapping->code.end,
				 0);
}

void code_map_forget(struct code_map *map, struct file_cache *cache, uint64_t time)
{
	size_t kept = 0;

	vec_for_each(mapping, &map->mappings) {
		if (mapping->until > time) {
			map->mappings.items[kept++] = *mapping;
			continue;
		}
		file_cache_release(cache, mapping->code.cached);
		free((char *)mapping->code.path);
		map->changes++;
	}
	map->mappings.count = kept;
	if (!kept)
		vec_free(&map->mappings);
}
