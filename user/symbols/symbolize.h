/* From addresses in one process to frames with names, files and lines. */
#pragma once

#include "base/map.h"
#include "elf/layout.h"
#include "model/report.h"
#include "symbols/perf_map.h"

/* Set the first three members and zero the rest. All that it returns lives in the arena. */
struct symbolizer {
	const struct layout *layout;
	const struct perf_map *perf_map; /* or NULL */
	struct arena *arena;
	bool symbols_only; /* spare the time that loading DWARF takes */
	struct map frames, tail_calls;
	uint64_t spent_ns; /* of CPU time */
};

void symbolizer_deinit(struct symbolizer *symbolizer);

/* Debug info can be made to take any time. After this much, new addresses get no names. */
#define MAX_NAMING_SECONDS 10
bool symbolizer_is_spent(const struct symbolizer *symbolizer);

/*
 * Appends the frames at an address: the inlined ones, innermost first, then the function that they
 * are in. lookup is the address, or for a return address the byte before it.
 */
void symbolize(struct symbolizer *symbolizer, uint64_t address, uint64_t lookup,
	       struct backtrace *backtrace);

/* Appends the functions that tail calls removed from between a function and its caller. */
void symbolize_tail_calls(struct symbolizer *symbolizer, uint64_t callee, uint64_t return_address,
			  struct backtrace *backtrace);
