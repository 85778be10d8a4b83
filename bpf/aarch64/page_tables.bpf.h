/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * arm64's page tables. The kernel has all of physical memory at one distance, in its linear map,
 * which is how both a table and the page that it leads to are read. Here `direct_map` is that
 * distance. The map fills the lower half of the kernel's addresses, which are as wide as ours.
 */
#pragma once

#define ENTRY_VALID 1
#define ENTRY_NOT_BLOCK 2
/* A page with no access is never executable. An entry for a page in swap lacks these bits. */
#define ENTRY_NEVER_EXECUTED (3ULL << 53)
#define ENTRY_ADDRESS 0xfffffffff000ULL
#define MAX_LEVELS 5
#define PAGE_BITS (FT_PAGE_SIZE == 4096 ? 12ULL : FT_PAGE_SIZE == 16384 ? 14ULL : 16ULL)
#define LEVEL_SHIFT(level) (PAGE_BITS + (level) * (PAGE_BITS - 3))

#define DIRECT_MAP_ALIGNMENT (1ULL << 29)
#define DIRECT_MAP_GUESSES ((128ULL << 40) / DIRECT_MAP_ALIGNMENT)

/* Bits that are all ones in the kernel's addresses have no table. */
static __always_inline bool has_level(__u64 top, int level)
{
	return LEVEL_SHIFT(level) < 52 && ~top >> LEVEL_SHIFT(level);
}

/* Whether an address agrees with one in the map, up to and with that one's highest zero. */
static __always_inline bool is_in_map(__u64 address, __u64 known)
{
	__u64 x = ~address, y = ~known;

	/* Two numbers have the same highest bit if what they share exceeds what they do not. */
	return (x & y) > (x ^ y);
}

/*
 * Where the direct map has what `address` leads to; or 0. With `hinted`, the page must be in memory
 * but unmapped. Without, it must be mapped.
 */
static __always_inline __u64 translate(__u64 direct_map, __u64 top, __u64 address, bool hinted)
{
	__u64 entries = FT_PAGE_SIZE / sizeof(__u64), entry = 0, within = 0, found = top;

	UNROLLED
	for (int level = MAX_LEVELS - 1; level >= 0; level--) {
		__u64 shift = LEVEL_SHIFT(level);

		if (!has_level(top, level))
			continue;
		bpf_probe_read_kernel(&entry, sizeof(entry),
				      (void *)(found + (address >> shift & (entries - 1)) * 8));
		within = (1ULL << shift) - 1;
		found = direct_map + (entry & ENTRY_ADDRESS);
		/* A wrong guess at the distance must not lead out of the map, to a device. */
		if (!is_in_map(found, top))
			return 0;
		if (!level || !(entry & ENTRY_NOT_BLOCK))
			break;
		if (!(entry & ENTRY_VALID))
			return 0;
	}
	if (hinted ? (entry & (ENTRY_VALID | ENTRY_NEVER_EXECUTED)) != ENTRY_NEVER_EXECUTED
		   : !(entry & ENTRY_VALID))
		return 0;
	return found + (address & within);
}

/*
 * The distance is random, and many kernels have no symbol for it. Our own top table and the table
 * that it leads to are both in memory, so the guesses spread out from what lies between the two.
 * The right one leads from the address of our stack to the bytes that are there.
 */
static __always_inline __u64 direct_map_if_right(__u64 top, __u32 guess)
{
	__u64 stack = BPF_CORE_READ(current_task(), mm, start_stack), own[2], seen[2] = {};
	__u64 step = (guess + 1) / 2 * DIRECT_MAP_ALIGNMENT, index = 0;
	__u64 entry = 0, distance;

	UNROLLED
	for (int level = 0; level < MAX_LEVELS; level++)
		if (has_level(top, level))
			index = stack >> LEVEL_SHIFT(level);
	bpf_probe_read_kernel(&entry, sizeof(entry), (void *)(top + index * sizeof(entry)));
	distance = ((top - (entry & ENTRY_ADDRESS)) & -DIRECT_MAP_ALIGNMENT) +
		   (guess & 1 ? step : -step);
	if (!is_in_map(distance + (entry & ENTRY_ADDRESS), top) ||
	    bpf_probe_read_user(own, sizeof(own), (void *)stack) ||
	    bpf_probe_read_kernel(seen, sizeof(seen),
				  (void *)translate(distance, top, stack, false)))
		return 0;
	return own[0] == seen[0] && own[1] == seen[1] ? distance : 0;
}
