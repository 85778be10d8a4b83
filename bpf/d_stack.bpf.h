/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The copy that ustack() is unwound from. It goes straight into the record, which follows `w`. */
#pragma once

#include "d_routine.bpf.h"
#include "stack.bpf.h"

enum {
	STACK_CURSOR,
	STACK_END,
};

static __always_inline bool read_user(void *to, __u64 size, __u64 address)
{
	return !bpf_probe_read_user(to, size, (void *)address);
}

/* w->result is the record's size so far. The compiler has charged for the whole copy. */
static long copy_stack_piece(__u32 index, struct d_work **work)
{
	struct d_work *w = *work;
	__u64 used = w->result;

	if (w->values[STACK_CURSOR] >= w->values[STACK_END] ||
	    used > CONSTANT(D_RECORD_SIZE) - FT_LARGEST_PIECE)
		return 1;
	w->result += copy_piece((void *)w + CONSTANT(D_RECORD_OFFSET) + used,
				&w->values[STACK_CURSOR], w->values[STACK_END]);
	return 0;
}

/* Appends the pieces to the struct ft_stack that is `used` bytes in. Gives the record's new size.
 */
ROUTINE2(d_copy_user_stack, __u64 used, __u64 most)
{
	struct ft_stack *stack;
	__u64 start, size;

	if (used > CONSTANT(D_RECORD_SIZE) - sizeof(*stack))
		return give(w, used);
	stack = (void *)w + CONSTANT(D_RECORD_OFFSET) + used;
	start = stack->regs.slot[FT_SP] - FT_RED_ZONE;
	size = stack_extent(start, stack->regs.slot[FT_TLS], stack->first_sp);
	w->values[STACK_CURSOR] = start;
	w->values[STACK_END] = start + (size < most ? size : most);
	w->result = used + sizeof(*stack);
	repeat(w, MAX_STEPS, copy_stack_piece);
	return D_FAULT_NONE;
}
