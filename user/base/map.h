/*
 * The hash map, from byte strings to pointers. It is empty when zeroed. It copies its keys and
 * does not own its values. map_for_each() allows the removal of the current entry.
 */
#pragma once

#include "base/arena.h"

struct map_entry {
	struct map_entry *next;
	void *value;
	uint64_t hash;
	size_t key_size;
	char key[];
};

struct map {
	struct map_entry **buckets;
	size_t bucket_count, count;
};

#define AUTO_MAP CLEANUP(map_deinit) struct map

#define map_for_each(entry, map)                                                   \
	for (struct map_entry *entry = map_next(map, NULL), *entry##_after = NULL; \
	     entry && (entry##_after = map_next(map, entry), true); entry = entry##_after)

/* For a key that is a plain value, with no padding. */
#define KEY(value) &(value), sizeof(value)

void *map_get(const struct map *map, const void *key, size_t key_size);
void map_put(struct map *map, const void *key, size_t key_size, void *value);
/* Returns the value that was there, or NULL. */
void *map_remove(struct map *map, const void *key, size_t key_size);
struct map_entry *map_next(const struct map *map, const struct map_entry *entry);
void map_deinit(struct map *map);

/* The one copy of a text that a map of such has, in the arena. NULL gives NULL. */
const char *map_intern(struct map *map, struct arena *arena, const char *text);

/* FNV-1a. Crash signatures are made with it, so it must never change. */
#define HASH_SEED 0xcbf29ce484222325ULL
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);
