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
#define MAPLE_MAX_HEIGHT 12

/* Call before the first look-up in a hook: the cached leaf is another process's. */
static __always_inline void forget_leaf(struct scratch *s)
{
	s->node_is_leaf = false;
}

/* A node is a parent pointer, its pivots and then its slots. Its pointer carries its type. */
static __always_inline int read_node(struct scratch *s, __u64 tagged)
{
	__u32 type = (tagged >> 3) & 0xf;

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
	for (slot = 0; slot < MAPLE_RANGE_PIVOTS && slot < pivots; slot++) {
		__u64 pivot = s->node[1 + slot];

		if (slot && !pivot)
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
	if (!s)
		return 1;
	if (s->node_is_leaf && address >= s->node_min && address <= s->node_max)
		return select_slot(s, address);

	s->range_vma = (__u64)bpf_get_current_task_btf()->mm->mm_mt.ma_root;
	s->node_min = 0;
	s->node_max = ~0ULL;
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

/* The first mapping that ends after address, or NULL. */
static __always_inline struct vm_area_struct *vma_from(struct scratch *s, __u64 address)
{
	if (find_range(s, address))
		return NULL;
	if (!s->range_vma && (s->range_last == ~0ULL || find_range(s, s->range_last + 1)))
		return NULL;
	return (struct vm_area_struct *)s->range_vma;
}
