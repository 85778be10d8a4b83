/*
 * A probe fires on the same few stacks again and again. A route is a stack's named frames, with the
 * few registers and words of memory that led the unwinder to them. A copy that has the same ones
 * would unwind alike, whatever else is in it, and so need not be unwound.
 */
#pragma once

#include "base/map.h"
#include "model/native_stack.h"
#include "symbols/symbolize.h"
#include "unwind/address_space.h"

/* Empty when zeroed. It keeps to a few MiB, by starting afresh. */
struct routes {
	struct map by_start;
	struct arena arena;
	size_t size;
};

/* All else that the frames depend on. */
struct route_start {
	uint64_t layout; /* a number that no other layout has, nor this one once it has changed */
	uint64_t pc, sp, first_sp, max_frames;
};

void routes_deinit(struct routes *routes);

/* Appends the frames, if it knows them. */
bool routes_recall(const struct routes *routes, const struct route_start *start,
		   const struct registers *regs, const struct memory *memory,
		   struct named_stack *named);
/* Does nothing unless plain unwind tables gave every frame. Those of `named` begin at `first`. */
void routes_remember(struct routes *routes, const struct route_start *start,
		     const struct address_space *space, const struct stack *stack,
		     const struct named_stack *named, size_t first);
