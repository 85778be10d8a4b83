/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A program sets its thread pointer without telling the kernel, which saves it only as it switches
 * tasks. So a main thread that has kept its CPU since it started still has its parent's on record.
 *
 * glibc does tell the kernel where it keeps the thread's id, which is a little below the thread
 * pointer. The word at the pointer leads to a table, whose first block begins just after that word.
 */
#pragma once

#include "reading.bpf.h"
#include "records.h"

#define FARTHEST_THREAD_ID 4096
#define THREAD_POINTER_ALIGNMENT 16
#define FIRST_BLOCK_ENTRY 16
#define FARTHEST_FIRST_BLOCK 4096 /* it is aligned as its variables are */

struct thread_pointer_search {
	__u64 start, found;
};

static long try_thread_pointer(__u32 index, struct thread_pointer_search *search)
{
	__u64 place = search->start + index * THREAD_POINTER_ALIGNMENT, table = 0, block = 0;

	bpf_probe_read_user(&table, sizeof(table), (void *)place);
	if (table)
		bpf_probe_read_user(&block, sizeof(block), (void *)table + FIRST_BLOCK_ENTRY);
	block -= place;
	if (!block || block > FARTHEST_FIRST_BLOCK || (block & (block - 1)))
		return 0;
	search->found = place;
	return 1;
}

/* 0 if there is none. */
VERIFIED_ONCE __u64 search_thread_pointer(__u64 thread_id)
{
	struct thread_pointer_search search = { .start = thread_id & -THREAD_POINTER_ALIGNMENT };

	bpf_loop(FARTHEST_THREAD_ID / THREAD_POINTER_ALIGNMENT, try_thread_pointer, &search, 0);
	return search.found;
}

static __always_inline void refresh_thread_pointer(struct ft_regs *regs, struct task_struct *task)
{
	__u64 thread_id;

	if (task->pid != task->tgid || task->pid != typed_task()->pid)
		return;
	thread_id = (__u64)KERNEL_READ(current_task(), clear_child_tid);
	if (thread_id && regs->slot[FT_TLS] - thread_id > FARTHEST_THREAD_ID)
		regs->slot[FT_TLS] = search_thread_pointer(thread_id) ?: regs->slot[FT_TLS];
}
