/*
 * Looks up the symbols that a file exports, through the hash table that the loader uses. It takes
 * a few reads of fixed size, and neither allocates nor uses libelf. So it is quick enough for a
 * thread that a target is waiting behind, and small enough for the daemon's privileged process.
 */
#pragma once

#include <elf.h>

#include "base/base.h"

#define MAX_EXPORTS_SEGMENTS 32

struct exports {
	int fd; /* the caller's */
	uint16_t machine;
	Elf64_Phdr segments[MAX_EXPORTS_SEGMENTS];
	uint64_t symbols, names, hash, gnu_hash; /* addresses, or 0 */
};

/* False unless it is a 64-bit ELF file. */
bool exports_init(struct exports *exports, int fd);

/* The address in the file of a symbol that it defines, or 0. */
uint64_t exports_find(const struct exports *exports, const char *name);

/*
 * The same for a variable of that size that is not exported, if the file has not been stripped.
 * This searches the whole symbol table, so ask only of a file that is known to be a runtime.
 */
uint64_t exports_find_private(const struct exports *exports, const char *name, uint64_t size);

/* Whether the file has all of those bytes. Pointers in them have not been relocated. */
bool exports_read(const struct exports *exports, uint64_t address, void *buffer, size_t size);

/* An address of code in the file, less its offset there. */
uint64_t exports_code_shift(const struct exports *exports);
