/* The parts of a process's memory that were copied. It is empty when zeroed. */
#pragma once

#include "base/strbuf.h"
#include "base/vec.h"

struct memory_region {
	uint64_t address;
	struct strbuf bytes;
};

struct memory {
	VEC(struct memory_region) regions; /* in order and apart, after memory_finish() */
};

/* Parts may come in any order, and overlap. Call memory_finish() before reading. */
void memory_add(struct memory *memory, uint64_t address, const void *bytes, size_t size);
void memory_finish(struct memory *memory);
/* Adds a part that replaces what it overlaps, and finishes. */
void memory_patch(struct memory *memory, uint64_t address, const void *bytes, size_t size);
void memory_deinit(struct memory *memory);

/* Returns how many bytes there are from address on, and points *bytes at them. */
size_t memory_view(const struct memory *memory, uint64_t address, const uint8_t **bytes);
bool memory_read(const struct memory *memory, uint64_t address, void *buffer, size_t size);

static inline bool memory_word(const struct memory *memory, uint64_t address, uint64_t *word)
{
	return memory_read(memory, address, word, sizeof(*word));
}
