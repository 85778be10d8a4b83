/*
 * The frames that a profile has decoded for places in one process's compiled code. The kernel is
 * told which those are, so that later samples need not copy what names them: see FT_PLAN_IF_KNOWN.
 *
 * A place is two numbers. They must never come to mean other frames while the process lives.
 */
#pragma once

#include "base/map.h"
#include "runtime/interpreter.h"

/* Set the first two members, and zero the rest. */
struct memo {
	uint64_t *known; /* the sampler's table, of FT_KNOWN_PLACES */
	uint32_t pid;
	struct map places, strings;
	struct arena arena;
};

void memo_deinit(struct memo *memo);

/* Appends the frames of a place. False if the thread has no memo, or that does not have them. */
bool memo_recall(struct script_thread *thread, uint64_t a, uint64_t b);
/* Keeps the thread's frames from `first` on. Half of the room is only for places that are `common`.
 */
void memo_keep(struct script_thread *thread, uint64_t a, uint64_t b, size_t first, bool common);
