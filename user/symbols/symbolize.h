/*
 * From an address in a process to its place, with names, files and lines. Each place is named once
 * and kept, so memory grows with distinct places alone.
 */
#pragma once

#include "base/arena.h"
#include "elf/layout.h"
#include "model/place.h"
#include "records.h"
#include "symbols/perf_map.h"

/* Set the first four members and zero the rest. All that it returns lives in the arena. */
struct symbolizer {
	struct arena *arena;
	const struct perf_map *perf_map; /* or NULL */
	/* It serves many stacks over a long time, and not one report: see describe(). */
	bool for_samples;
	bool libc_by_symbols; /* pass over the C library's DWARF, as samples always do */

	struct map strings, modules, places, tail_calls;
	uint64_t spent_ns; /* of CPU time */
};

void symbolizer_deinit(struct symbolizer *symbolizer);

/* Debug info can be made to take any time. After this much, a report's new places get no names. */
#define MAX_NAMING_SECONDS 10
bool symbolizer_is_spent(const struct symbolizer *symbolizer);

/* The one copy of a text. NULL gives NULL. */
const char *symbolizer_string(struct symbolizer *symbolizer, const char *text);

/*
 * The one copy of a module, whose strings have to last as long as the arena. `version` tells apart
 * the files that have had its path.
 */
const struct code_module *symbolizer_module(struct symbolizer *symbolizer,
					    const struct code_module *module,
					    struct ft_file_id version);

/* Appends a range to a layout. offset is that of its start in the file; problem may be NULL. */
void symbolizer_add_range(struct symbolizer *symbolizer, struct layout *layout,
			  struct code_range range, uint64_t offset, struct ft_file_id version,
			  const char *problem);

/* A return address is named for the call before it. */
struct place *symbolize(struct symbolizer *symbolizer, const struct layout *layout,
			uint64_t address, bool return_address);

/* The place of a frame that an interpreter has named. It is in no module, and has no address. */
struct place *symbolize_script(struct symbolizer *symbolizer, struct frame frame);

/* Appends the functions that tail calls removed from between a function and its caller. */
void symbolize_tail_calls(struct symbolizer *symbolizer, const struct layout *layout,
			  uint64_t callee, uint64_t return_address, struct named_stack *named);
