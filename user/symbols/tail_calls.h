/*
 * A function that ends by jumping to another leaves no frame. DWARF lists each call site and its
 * target, so where only one chain of such jumps leads from what the caller called to where we are,
 * those functions must have run.
 */
#pragma once

#include "elf/layout.h"

#define MAX_TAIL_CALLS 8

struct tail_calls {
	struct {
		uint64_t address, lookup;
	} calls[MAX_TAIL_CALLS]; /* outermost first */
	size_t count;
};

/* callee is any address in the inner function. Finds none unless the chain is certain. */
void tail_calls_find(const struct layout *layout, uint64_t callee, uint64_t return_address,
		     struct tail_calls *chain);
