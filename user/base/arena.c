#include "base/arena.h"

#include <stdalign.h>
#include <string.h>

#define FIRST_BLOCK_SIZE 512
#define LARGEST_BLOCK_SIZE 65536

struct arena_block {
	struct arena_block *previous;
	size_t size;
	alignas(max_align_t) char bytes[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *block = arena->block;

	size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
	if (!block || size > block->size - arena->used) {
		size_t usual = block ? MIN(block->size * 2, LARGEST_BLOCK_SIZE) : FIRST_BLOCK_SIZE;

		block = must_calloc(1, sizeof(*block) + MAX(size, usual));
		block->previous = arena->block;
		block->size = MAX(size, usual);
		arena->block = block;
		arena->used = 0;
	}
	arena->used += size;
	return block->bytes + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_alloc(arena, size + 1);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return text ? arena_copy(arena, text, strlen(text)) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	AUTO_FREE char *text = FORMAT_ARGUMENTS(format);

	return arena_copy(arena, text, strlen(text));
}

void arena_deinit(struct arena *arena)
{
	while (arena->block) {
		struct arena_block *block = arena->block;

		arena->block = block->previous;
		free(block);
	}
	arena->used = 0;
}
