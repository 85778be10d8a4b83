// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * The walker, for D's jstack(). Unlike D's routines it needs maps and the kernel's types, so libbpf
 * loads it, and its instructions are then copied into a script's programs: see user/drun/walker.c.
 */
#include "d_records.h"

/* The walk happens in the record itself, so that its blocks follow the copy of the stack. */
#define WALK_ROOM D_WALKED_SIZE

#include "machine.bpf.h"
#include "scope.bpf.h"
#include "walker.bpf.h"

_Static_assert(sizeof(struct walk) <= D_WALK_SIZE, "a record has no room for a walk");

static __always_inline bool emit_block(struct walk *w)
{
	__u64 used = w->room_used;

	if (used > WALK_ROOM - sizeof(w->block))
		return false;
	bpf_probe_read_kernel(w->room + used, sizeof(w->block), &w->block);
	w->room_used += sizeof(w->block);
	return true;
}

/* Returns the size of the blocks that it has put at the start of `w`. It may be cut short. */
VERIFIED_ONCE int d_walk(struct walk *w, struct ft_stack *stack, struct d_work *work)
{
	__u64 share;

	if (!w || !stack || !work || work->budget <= 0)
		return 0;
	/* A third each for steps and blocks, which leaves some for the clauses that follow. */
	share = (__u64)work->budget / 3;
	w->is_sample = true;
	if (!walk_begin(w, share / D_COST_OF_BLOCK < D_WALKED_BLOCKS ? share / D_COST_OF_BLOCK
								     : D_WALKED_BLOCKS))
		return 0;
	if (share / D_COST_OF_STEP < w->max_steps)
		w->max_steps = share / D_COST_OF_STEP;
	w->room_used = 0;
	refresh_thread_pointer(&stack->regs, typed_task());
	walk_from(w, &stack->regs);
	work->budget -=
		w->steps * D_COST_OF_STEP + w->room_used / sizeof(w->block) * D_COST_OF_BLOCK;
	return (int)w->room_used;
}

/* Never run. It makes libbpf link d_walk(), right after itself. */
SEC("d_walker")
int link_walker(void *context)
{
	return d_walk(NULL, NULL, NULL);
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
