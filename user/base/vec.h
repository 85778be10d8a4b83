/* The vector: VEC(type) is a growing array that is empty when zeroed. */
#pragma once

#include <string.h>

#include "base/base.h"

#define VEC(type)                       \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

#define AUTO_VEC CLEANUP(free_pointer) /* items comes first */

#define vec_for_each(item, vec)                          \
	for (typeof(*(vec)->items) *item = (vec)->items; \
	     item && item < (vec)->items + (vec)->count; item++)

#define vec_reserve(vec, wanted) \
	((vec)->items = vec_grow((vec)->items, &(vec)->capacity, wanted, sizeof(*(vec)->items)))

/* Adds a zeroed item and returns its address, which holds until the vector next grows. */
#define vec_add(vec)                         \
	(vec_reserve(vec, (vec)->count + 1), \
	 (typeof((vec)->items))memset(&(vec)->items[(vec)->count++], 0, sizeof(*(vec)->items)))

#define vec_push(vec, ...)                                  \
	do {                                                \
		typeof(*(vec)->items) pushed = __VA_ARGS__; \
		*vec_add(vec) = pushed;                     \
	} while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

/* Removes items and keeps the order of the rest. */
#define vec_erase(vec, index, how_many) \
	vec_close_gap((vec)->items, &(vec)->count, index, how_many, sizeof(*(vec)->items))

#define vec_sort(vec, compare)                                                             \
	do {                                                                               \
		if ((vec)->count)                                                          \
			qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare); \
	} while (0)

/* In a vector sorted by a uint64_t member: how many items have it at or below key. */
#define vec_rank(vec, member, key)                                     \
	vec_rank_at((vec)->items, (vec)->count, sizeof(*(vec)->items), \
		    offsetof(typeof(*(vec)->items), member), key)

#define vec_free(vec) (free((vec)->items), (void)memset(vec, 0, sizeof(*(vec))))

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
	__attribute__((returns_nonnull));
void vec_close_gap(void *items, size_t *count, size_t index, size_t how_many, size_t item_size);
size_t vec_rank_at(const void *items, size_t count, size_t item_size, size_t offset, uint64_t key);

typedef VEC(const char *) string_vec;
typedef VEC(int) int_vec;
