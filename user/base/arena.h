/* Allocations that are freed together. An arena is empty when zeroed, and its memory is zeroed. */
#pragma once

#include "base/base.h"

struct arena {
	struct arena_block *block;
	size_t used;
};

#define AUTO_ARENA CLEANUP(arena_deinit) struct arena

void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
/* The copy is followed by a NUL. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size)
	__attribute__((returns_nonnull));
/* NULL gives NULL. */
char *arena_strdup(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2)
	__attribute__((returns_nonnull));
void arena_deinit(struct arena *arena);
