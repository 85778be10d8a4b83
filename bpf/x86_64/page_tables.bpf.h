/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * x86-64's page tables. The kernel has all of physical memory at one address, its direct map,
 * which is how both a table and the page that it leads to are read.
 */
#pragma once

#define ENTRY_PRESENT 0x001
#define ENTRY_LARGE 0x080
#define ENTRY_PROTNONE 0x100 /* if not present: it is in memory, and its address is inverted */
#define ENTRY_ADDRESS 0x3ffffffff000ULL /* less the bits that memory encryption takes */
#define LOWEST_FOUR_LEVEL_ADDRESS 0xffff800000000000ULL

#define DIRECT_MAP_ALIGNMENT (1ULL << 30)
#define DIRECT_MAP_GUESSES ((64ULL << 40) / DIRECT_MAP_ALIGNMENT)

/*
 * Where the direct map has what `address` leads to; or 0. With `hinted`, the page must be in memory
 * but unmapped. Without, it must be mapped.
 */
static __always_inline __u64 translate(__u64 direct_map, __u64 table, __u64 address, bool hinted)
{
	__u64 entry, within = 0;

	UNROLLED
	for (int shift = 48; shift >= 12; shift -= 9) {
		if (shift == 48 && direct_map >= LOWEST_FOUR_LEVEL_ADDRESS)
			continue;
		bpf_probe_read_kernel(&entry, sizeof(entry),
				      (void *)(table + (address >> shift & 511) * sizeof(entry)));
		within = (1ULL << shift) - 1;
		if (shift == 12 || (shift <= 30 && (entry & ENTRY_LARGE)))
			break;
		if (!(entry & ENTRY_PRESENT))
			return 0;
		table = direct_map + (entry & ENTRY_ADDRESS);
	}
	if (hinted ? (entry & (ENTRY_PRESENT | ENTRY_PROTNONE)) != ENTRY_PROTNONE
		   : !(entry & ENTRY_PRESENT))
		return 0;
	return direct_map + ((hinted ? ~entry : entry) & ENTRY_ADDRESS & ~within) +
	       (address & within);
}

/*
 * The direct map's place is random, and many kernels have no symbol for it. It is below our own top
 * page table, has nothing just before it, and leads from that table's address back to the table.
 */
static __always_inline __u64 direct_map_if_right(__u64 table, __u32 guess)
{
	__u64 start = (table & -DIRECT_MAP_ALIGNMENT) - guess * DIRECT_MAP_ALIGNMENT;
	__u8 byte;

	if (!bpf_probe_read_kernel(&byte, 1, (void *)(start - 1)) ||
	    bpf_probe_read_kernel(&byte, 1, (void *)start) ||
	    translate(start, table, table, false) != table)
		return 0;
	return start;
}
