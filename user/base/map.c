#include "base/map.h"

#include <string.h>

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3ULL;
	return hash;
}

static size_t bucket_of(const struct map *map, uint64_t hash)
{
	return (hash ^ hash >> 32) & (map->bucket_count - 1);
}

/* The link that points to the key's entry, or the NULL one at the end of its chain. */
static struct map_entry **find_link(const struct map *map, const void *key, size_t key_size)
{
	struct map_entry **link =
		&map->buckets[bucket_of(map, hash_bytes(HASH_SEED, key, key_size))];

	while (*link && ((*link)->key_size != key_size || memcmp((*link)->key, key, key_size) != 0))
		link = &(*link)->next;
	return link;
}

static void grow(struct map *map)
{
	struct map larger = { .bucket_count = MAX(map->bucket_count * 2, 16), .count = map->count };

	larger.buckets = must_calloc(larger.bucket_count, sizeof(struct map_entry *));
	map_for_each(entry, map) {
		struct map_entry **bucket = &larger.buckets[bucket_of(&larger, entry->hash)];

		entry->next = *bucket;
		*bucket = entry;
	}
	free(map->buckets);
	*map = larger;
}

void *map_get(const struct map *map, const void *key, size_t key_size)
{
	const struct map_entry *entry = map->count ? *find_link(map, key, key_size) : NULL;

	return entry ? entry->value : NULL;
}

void map_put(struct map *map, const void *key, size_t key_size, void *value)
{
	struct map_entry **link;

	if (map->count >= map->bucket_count)
		grow(map);
	link = find_link(map, key, key_size);
	if (!*link) {
		*link = must_calloc(1, sizeof(**link) + key_size);
		(*link)->hash = hash_bytes(HASH_SEED, key, key_size);
		(*link)->key_size = key_size;
		memcpy((*link)->key, key, key_size);
		map->count++;
	}
	(*link)->value = value;
}

void *map_remove(struct map *map, const void *key, size_t key_size)
{
	struct map_entry **link = map->count ? find_link(map, key, key_size) : NULL;
	struct map_entry *entry = link ? *link : NULL;
	void *value;

	if (!entry)
		return NULL;
	value = entry->value;
	*link = entry->next;
	free(entry);
	map->count--;
	return value;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *entry)
{
	if (entry && entry->next)
		return entry->next;
	for (size_t i = entry ? bucket_of(map, entry->hash) + 1 : 0; i < map->bucket_count; i++)
		if (map->buckets[i])
			return map->buckets[i];
	return NULL;
}

void map_deinit(struct map *map)
{
	map_for_each(entry, map)
		free(entry);
	free(map->buckets);
	*map = (struct map){};
}

const char *map_intern(struct map *map, struct arena *arena, const char *text)
{
	char *kept = text ? map_get(map, text, strlen(text)) : NULL;

	if (text && !kept) {
		kept = arena_strdup(arena, text);
		map_put(map, text, strlen(text), kept);
	}
	return kept;
}
