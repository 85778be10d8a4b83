/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds the current task's mappings by reading its maple tree. bpf_find_vma() and the VMA iterator
 * refuse to run in our hooks, and say nothing of the mapping after an address. Every read is a
 * checked one, so a tree that changes under us costs a result and nothing else.
 */
#pragma once

#include "state.bpf.h"

#define MAPLE_LEAF 1
#define MAPLE_ARANGE 3
#define MAPLE_RANGE_PIVOTS 15
#define MAPLE_ARANGE_PIVOTS 9
#define MAPLE_MAX_HEIGHT 10
#define MAX_UNWRITABLE 8 /* guards below a stack, or segments between code and data */

/* Call before the first look-up in a hook: the cached leaf is another process's. */
static __always_inline void forget_leaf(struct scratch *s)
{
	s->node_is_leaf = false;
}

/* A node is a parent pointer, its pivots and then its slots. Its pointer carries its type. */
VERIFIED_ONCE int read_node(struct scratch *s, __u64 tagged)
{
	__u32 type = (tagged >> 3) & 0xf;

	if (!s)
		return 1;
	s->node_is_leaf = type == MAPLE_LEAF;
	s->node_pivots = type == MAPLE_ARANGE ? MAPLE_ARANGE_PIVOTS : MAPLE_RANGE_PIVOTS;
	return (int)bpf_probe_read_kernel(s->node, sizeof(s->node), (void *)(tagged & ~0xffULL));
}

/* Finds the slot of s->node that covers address; above a leaf, narrows the bounds to its child. */
VERIFIED_ONCE int select_slot(struct scratch *s, __u64 address)
{
	__u64 first, last, pivots, slot;

	if (!s)
		return 1;
	first = s->node_min;
	last = s->node_max;
	pivots = s->node_pivots;
	UNROLLED
	for (slot = 0; slot < MAPLE_RANGE_PIVOTS; slot++) {
		__u64 pivot = s->node[1 + slot];

		if (slot == pivots || (slot && !pivot))
			break;
		if (address <= pivot) {
			last = pivot;
			break;
		}
		first = pivot + 1;
	}
	s->range_vma = s->node[(1 + pivots + slot) & (MAPLE_NODE_WORDS - 1)];
	s->range_last = last;
	if (!s->node_is_leaf) {
		s->node_min = first;
		s->node_max = last;
	}
	return 0;
}

/* Sets range_vma (0 in a gap) and range_last for the range that holds address. */
VERIFIED_ONCE int find_range(struct scratch *s, __u64 address)
{
	struct task_struct *task = current_task();

	if (!s)
		return 1;
	if (s->node_is_leaf && address >= s->node_min && address <= s->node_max)
		return select_slot(s, address);

	s->range_vma = (__u64)KERNEL_READ(task, mm, mm_mt.ma_root);
	s->node_min = 0;
	s->node_max = ~0ULL;
	UNROLLED
	for (int level = 0; level < MAPLE_MAX_HEIGHT; level++) {
		if (read_node(s, s->range_vma))
			break;
		select_slot(s, address);
		if (s->node_is_leaf)
			return 0;
	}
	forget_leaf(s);
	return 1;
}

/* The same for the first mapping that ends after address. range_vma is 0 if there is none. */
VERIFIED_ONCE int find_mapping(struct scratch *s, __u64 address)
{
	if (s && (find_range(s, address) ||
		  (!s->range_vma && s->range_last != ~0ULL && find_range(s, s->range_last + 1))))
		s->range_vma = 0;
	return 0;
}

/* The same for the first writable one, looking past a few that are not. */
static __always_inline int writable_step(struct scratch *s, __u32 index)
{
	struct vm_area_struct *vma;

	find_mapping(s, s->cursor);
	vma = (struct vm_area_struct *)s->range_vma;
	if (!vma || (KERNEL_READ(vma, vm_flags) & FT_MAP_WRITE))
		return 1;
	s->cursor = s->range_last + 1;
	s->range_vma = 0;
	return 0;
}
SCRATCH_LOOP(writable_step)

static __always_inline struct vm_area_struct *writable_vma_from(struct scratch *s, __u64 address)
{
	s->cursor = address;
	REPEAT(MAX_UNWRITABLE, writable_step, s);
	return (struct vm_area_struct *)s->range_vma;
}

static __always_inline struct vm_area_struct *vma_from(struct scratch *s, __u64 address)
{
	find_mapping(s, address);
	return (struct vm_area_struct *)s->range_vma;
}
