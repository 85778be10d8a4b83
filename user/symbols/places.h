/* Names each place in code once, and keeps it. Its memory grows with distinct places alone. */
#pragma once

#include "base/arena.h"
#include "elf/layout.h"
#include "model/place.h"

/* Empty when zeroed. All that it returns lives as long as it does. */
struct places {
	struct arena arena;
	struct map strings, modules, by_address;
};

void places_deinit(struct places *places);

/* The one copy of a text. NULL gives NULL. */
const char *places_string(struct places *places, const char *text);

/* The one copy of a module. `version` tells apart the files that have had its path. */
const struct code_module *places_module(struct places *places, const struct code_module *module,
					const void *version, size_t version_size);

/* The place of an address that `range` has, which is a part of `module`. */
const struct place *places_in_module(struct places *places, const struct code_module *module,
				     const struct code_range *range, uint64_t address,
				     bool return_address);

/*
 * A place that the caller names, if it can. `owner` is any number that tells apart the users of one
 * address. *added says whether it is new.
 */
struct place *places_elsewhere(struct places *places, uint64_t owner, uint64_t address,
			       bool return_address, bool *added);
