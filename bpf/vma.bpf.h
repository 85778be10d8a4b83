/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds the current task's mappings by reading its maple tree. bpf_find_vma() and the VMA iterator
 * refuse to run in our hooks, and say nothing of the mapping after an address. Every read is a
 * checked one, so a tree that changes under us costs a result and nothing else.
 */
#pragma once

#include "reading.bpf.h"

#define MAPLE_LEAF 1
#define MAPLE_ARANGE 3
#define MAPLE_RANGE_PIVOTS 15
#define MAPLE_ARANGE_PIVOTS 9
#define MAPLE_MAX_HEIGHT 10
#define MAPLE_NODE_WORDS 32
#define VM_ACCESSIBLE 0x7 /* read, write or execute */
#define VM_LOCKED 0x2000
#define VM_DONTDUMP 0x04000000

/* The leaf that was read last, and the range that was found in it. */
struct vma_finder {
	__u64 node[MAPLE_NODE_WORDS];
	__u64 node_min, node_max;
	__u64 range_vma, range_first, range_last;
	__u32 node_pivots;
	bool node_is_leaf;
};

/* Call before the first look-up in a hook: the cached leaf is another process's. */
static __always_inline void forget_leaf(struct vma_finder *f)
{
	f->node_is_leaf = false;
}

/* A node is a parent pointer, its pivots and then its slots. Its pointer carries its type. */
VERIFIED_ONCE int read_node(struct vma_finder *f, __u64 tagged)
{
	__u32 type = (tagged >> 3) & 0xf;

	if (!f)
		return 1;
	f->node_is_leaf = type == MAPLE_LEAF;
	f->node_pivots = type == MAPLE_ARANGE ? MAPLE_ARANGE_PIVOTS : MAPLE_RANGE_PIVOTS;
	return (int)bpf_probe_read_kernel(f->node, sizeof(f->node), (void *)(tagged & ~0xffULL));
}

/* Finds the slot of f->node that covers address; above a leaf, narrows the bounds to its child. */
VERIFIED_ONCE int select_slot(struct vma_finder *f, __u64 address)
{
	__u64 first, last, pivots, slot;

	if (!f)
		return 1;
	first = f->node_min;
	last = f->node_max;
	pivots = f->node_pivots;
	UNROLLED
	for (slot = 0; slot < MAPLE_RANGE_PIVOTS; slot++) {
		__u64 pivot = f->node[1 + slot];

		if (slot == pivots || (slot && !pivot))
			break;
		if (address <= pivot) {
			last = pivot;
			break;
		}
		first = pivot + 1;
	}
	f->range_vma = f->node[(1 + pivots + slot) & (MAPLE_NODE_WORDS - 1)];
	f->range_first = first;
	f->range_last = last;
	if (!f->node_is_leaf) {
		f->node_min = first;
		f->node_max = last;
	}
	return 0;
}

/* Sets range_vma (0 in a gap) and range_last for the range that holds address. */
VERIFIED_ONCE int find_range(struct vma_finder *f, __u64 address)
{
	struct task_struct *task = current_task();

	if (!f)
		return 1;
	if (f->node_is_leaf && address >= f->node_min && address <= f->node_max)
		return select_slot(f, address);

	f->range_vma = (__u64)KERNEL_READ(task, mm, mm_mt.ma_root);
	f->node_min = 0;
	f->node_max = ~0ULL;
	UNROLLED
	for (int level = 0; level < MAPLE_MAX_HEIGHT; level++) {
		if (read_node(f, f->range_vma))
			break;
		select_slot(f, address);
		if (f->node_is_leaf)
			return 0;
	}
	forget_leaf(f);
	return 1;
}

/* The same for the first mapping that ends after address. range_vma is 0 if there is none. */
VERIFIED_ONCE int find_mapping(struct vma_finder *f, __u64 address)
{
	if (f && (find_range(f, address) ||
		  (!f->range_vma && f->range_last != ~0ULL && find_range(f, f->range_last + 1))))
		f->range_vma = 0;
	return 0;
}

static __always_inline struct vm_area_struct *vma_from(struct vma_finder *f, __u64 address)
{
	find_mapping(f, address);
	return (struct vm_area_struct *)f->range_vma;
}

/* The flags of the mapping that holds an address; 0 where there is none. */
static __always_inline __u64 flags_at(struct vma_finder *f, __u64 address)
{
	if (find_range(f, address) || !f->range_vma)
		return 0;
	return KERNEL_READ((struct vm_area_struct *)f->range_vma, vm_flags);
}

/* False where the process itself cannot read, and where it has asked to be left out of cores. */
static __always_inline bool may_dump(struct vma_finder *f, __u64 address)
{
	__u64 flags = flags_at(f, address);

	return (flags & VM_ACCESSIBLE) && !(flags & VM_DONTDUMP);
}
