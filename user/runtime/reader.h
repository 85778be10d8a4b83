/*
 * How a runtime reads a process's memory, whether that is a copy or a live process. As with the
 * byte cursor, a read that fails gives zeroes and sets `failed`, so a decoder may check once for a
 * frame. Every read also spends from a budget, which ends any loop in a corrupt heap.
 */
#pragma once

#include "base/arena.h"
#include "elf/layout.h"
#include "model/memory.h"

struct reader {
	/* Whether it could read all of the bytes. */
	bool (*read)(const void *source, uint64_t address, void *buffer, size_t size);
	const void *source;
	const struct layout *layout; /* its files supply the constants that were not copied */
	size_t reads_left;
	bool failed; /* a decoder clears it to go on without something */
};

struct reader reader_of_copy(const struct memory *memory, const struct layout *layout);

/* These return false, 0 or NULL on failure, and once `failed` is set. */

bool read_bytes(struct reader *reader, uint64_t address, void *buffer, size_t size);
/*
 * The same for bytes that never change and hold no pointer. Such may be in a file's writable
 * data, on a page that the process has never touched, and that the kernel therefore could not copy.
 */
bool read_constant(struct reader *reader, uint64_t address, void *buffer, size_t size);
/* An unsigned number of up to 8 bytes. */
uint64_t read_number(struct reader *reader, uint64_t address, size_t size);

static inline uint64_t read_word(struct reader *reader, uint64_t address)
{
	return read_number(reader, address, sizeof(uint64_t));
}

/* Text of exactly that many bytes, none of them NUL. It fails past MAX_READ_TEXT. */
#define MAX_READ_TEXT 4096
const char *read_text(struct reader *reader, uint64_t address, uint64_t size, struct arena *arena);
/* Text that ends in a NUL. */
const char *read_string(struct reader *reader, uint64_t address, struct arena *arena);
