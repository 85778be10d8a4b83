/* Where an address lies among the process's mappings, for the rules about bad ones. */
#pragma once

#include "diagnose/scene.h"

#define MAP_DATA (FT_MAP_READ | FT_MAP_WRITE)
#define NEAR_MAPPING (64ULL << 20)
/* Addresses this close together share their top bits, as all that mmap() hands out do. */
#define SAME_REGION_BITS 36

static inline bool is_data_access(const struct scene *scene)
{
	return scene->bad_access == BAD_ACCESS_READ || scene->bad_access == BAD_ACCESS_WRITE;
}

/* Whether there is a mapping, and it has any of the flags. */
static inline bool has_access(const struct mapping *mapping, uint32_t flags)
{
	return mapping && (mapping->flags & flags);
}

bool is_usable(const struct scene *scene, uint64_t address);
uint64_t distance_to_mapping(const struct scene *scene, uint64_t address);

/* The mapping that ends so shortly before the bad address that a loop may have run off it. */
const struct mapping *mapping_just_below(const struct scene *scene);
/* The mapping that the pointer would be in if it had not lost its upper half, or NULL. */
const struct mapping *before_truncation(const struct scene *scene);
/* Whether the pointer is what glibc stores at the start of a freed block. */
bool is_freed_link(const struct scene *scene);
/* The last unmapping of an address before the fault, or NULL. */
const struct unmapping *last_unmapping(const struct scene *scene, uint64_t address);
