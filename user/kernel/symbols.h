/* The kernel's symbols. Its programs are loaded on first use. It is empty when zeroed. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"

struct kernel_symbol {
	const char *name;   /* NULL if the address is in none */
	const char *module; /* NULL for the kernel's own */
	uint64_t offset;
};

struct kernel_symbols {
	struct symbols_bpf *bpf;
	bool tried;
	struct map by_address;
	struct arena arena;
};

void kernel_symbols_deinit(struct kernel_symbols *symbols);
/* For a caller that wants to know why they cannot be loaded. */
int kernel_symbols_load(struct kernel_symbols *symbols, struct error *error);

/* 0 if there is none, or if the kernel hides its addresses from us. */
uint64_t kernel_symbols_find(struct kernel_symbols *symbols, const char *name);
/* The strings live as long as the table. */
struct kernel_symbol kernel_symbols_at(struct kernel_symbols *symbols, uint64_t address);
