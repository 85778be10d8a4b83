/* Where one process had code, and when. Times are those of the kernel's records. */
#pragma once

#include "code_gaps.h"
#include "target/file_cache.h"

#define FOREVER UINT64_MAX

struct timed_mapping {
	struct cached_mapping code; /* the map owns its file and its path */
	uint64_t from, until;	    /* until is FOREVER while nothing has taken its place */
};

/* Empty when zeroed. */
struct code_map {
	VEC(struct timed_mapping) mappings;
	uint64_t changes;	/* counts those to mappings */
	struct ft_code_gap gap; /* the latest */
};

/* Copies the mapping, which replaces what it overlaps from that time on. */
void code_map_add(struct code_map *map, struct file_cache *cache, const struct cached_mapping *code,
		  uint64_t time);
/* Ends the mappings that code which we did not hear of may have replaced. */
void code_map_add_gap(struct code_map *map, const struct ft_code_gap *gap);
bool code_map_has_file_at(const struct code_map *map, uint64_t start, uint64_t end);
/* Gives a new process's map what its parent's has now. */
void code_map_inherit(struct code_map *map, struct file_cache *cache,
		      const struct code_map *parent);
/* Drops the mappings that had ended by then. FOREVER frees the map. */
void code_map_forget(struct code_map *map, struct file_cache *cache, uint64_t time);
