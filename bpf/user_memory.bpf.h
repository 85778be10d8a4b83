/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reads the current process's memory where no page fault can be taken.
 *
 * To learn which node uses a page, NUMA balancing unmaps it and waits for the fault. Such a hinted
 * page is in memory, but bpf_probe_read_user() fails on it, and the outer frames of a stack stay so
 * for good. We follow the page tables ourselves, and read it where the kernel has it.
 */
#pragma once

#include "reading.bpf.h"
#include "records.h"

#include "page_tables.bpf.h"

/* Set by locate_direct_map(). 0 if it was not found. */
__u64 direct_map;

/* The kernel's address for a byte of a hinted page, or 0. A PROT_NONE page looks like one. */
VERIFIED_ONCE __u64 hinted_address(__u64 address)
{
	__u64 table;

	if (!direct_map || address >= FT_USER_END)
		return 0;
	/* Not with KERNEL_READ(), whose call would be one too deep. */
	table = (__u64)BPF_CORE_READ(current_task(), mm, pgd);
	return translate(direct_map, table, address, true);
}

/* Returns whether it could. */
static __always_inline bool read_user(void *to, __u64 size, __u64 address)
{
	__u64 hinted;

	if (!bpf_probe_read_user(to, size, (void *)address))
		return true;
	hinted = address % FT_PAGE_SIZE + size <= FT_PAGE_SIZE ? hinted_address(address) : 0;
	/* If the page has moved meanwhile, what we read may be someone else's by now. */
	return hinted && !bpf_probe_read_kernel(to, size, (void *)hinted) &&
	       hinted_address(address) == hinted;
}

static long try_direct_map(__u32 index, __u64 *table)
{
	direct_map = direct_map_if_right(*table, index);
	return direct_map != 0;
}

/* User space runs this once, before anything is attached. */
SEC("syscall")
int locate_direct_map(void *context)
{
	__u64 table = (__u64)KERNEL_READ(current_task(), mm, pgd);

	bpf_loop(DIRECT_MAP_GUESSES, try_direct_map, &table, 0);
	return 0;
}
