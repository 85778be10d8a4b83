/* The USDT probe sites that a file declares in its .note.stapsdt section. */
#pragma once

#include "base/arena.h"
#include "elf/elf_file.h"

struct usdt_note {
	const char *provider;
	const char *name; /* with dashes */
	const char *arguments;
	uint64_t address, offset;
	uint64_t semaphore, semaphore_offset; /* 0 if it has none */
};

/* Empty when zeroed. */
struct usdt_notes {
	struct arena arena;
	VEC(struct usdt_note) sites;
	size_t damaged; /* notes that were left out because they cannot be right */
};

void usdt_notes_read(const struct elf_file *file, struct usdt_notes *notes);
void usdt_notes_deinit(struct usdt_notes *notes);

/* Whether two writable segments map the page of the file that holds a semaphore, as lld's do. */
bool usdt_semaphore_is_aliased(const struct elf_file *file, uint64_t semaphore_offset);

/* Turns each "__" into "-". */
void usdt_normalize_name(char *name);
