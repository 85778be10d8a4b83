/* The stack that each thread had as it last left its CPU: see dlang/check/kept_stack.c. */
#pragma once

#include "base/map.h"
#include "drun/output/datum.h"

/* The map is by thread id. `switches` dates a copy, and both functions take the rest from the
 * decoder. */
void d_kept_stacks_add(struct map *stacks, const struct d_decoder *decoder, uint64_t switches);
void d_kept_stacks_recall(const struct map *stacks, struct d_decoder *decoder, uint64_t switches);
void d_kept_stacks_deinit(struct map *stacks);
