/* The kernel's symbols, from /proc/kallsyms, which is read on first use. Empty when zeroed. */
#pragma once

#include "base/strbuf.h"
#include "base/vec.h"

struct d_kernel_symbol {
	uint64_t address;
	const char *name, *module;
};

struct d_kernel_symbols {
	struct strbuf text;
	VEC(struct d_kernel_symbol) sorted;
	bool read;
};

void d_kernel_symbols_deinit(struct d_kernel_symbols *symbols);

/* 0 if there is none. */
uint64_t d_kernel_symbols_find(struct d_kernel_symbols *symbols, const char *name);
/* NULL if the address is in none. */
const struct d_kernel_symbol *d_kernel_symbols_at(struct d_kernel_symbols *symbols,
						  uint64_t address);
