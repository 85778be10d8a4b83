/* The symbols of one module, gathered from its files, which own the names and must outlive it. */
#pragma once

#include "elf/elf_file.h"

struct symbol {
	uint64_t address, size;
	const char *name;
	uint64_t reach; /* the highest end of this symbol and all before it */
	uint8_t type, binding;
};

struct symtab {
	VEC(struct symbol) symbols;
};

/* Adds a file's .symtab and .dynsym. NULL adds nothing. Call symtab_finish() after the last. */
void symtab_add_file(struct symtab *table, const struct elf_file *file);
void symtab_finish(struct symtab *table);
void symtab_deinit(struct symtab *table);

/* The symbol that contains an address, or NULL. Never one that is merely near it. */
const struct symbol *symtab_at(const struct symtab *table, uint64_t address);

/* NULL if there is no such symbol, or if several of that name are in different places. */
const struct symbol *symtab_find(const struct symtab *table, const char *name);
