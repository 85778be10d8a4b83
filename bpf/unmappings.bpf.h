/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The last ranges that each watched process unmapped, so that a crash can say what an address used
 * to be. They stay in the kernel unless the process crashes.
 *
 * Every call that unmaps takes the mmap lock first, and we hook that already. The mappings are
 * still there at that moment, and the lock keeps two threads from writing one history at once.
 */
#pragma once

#include "files.bpf.h"
#include "syscalls.bpf.h"

#define ANY_ACCESS (FT_MAP_READ | FT_MAP_WRITE | FT_MAP_EXEC)
#define PAGE_ROUNDED(address) (((address) + FT_PAGE_SIZE - 1) & -FT_PAGE_SIZE)

const volatile __u32 keeps_unmappings = 1;

struct unmapping_history {
	struct ft_unmapping entries[FT_UNMAPPINGS];
};

_Static_assert(sizeof(struct unmapping_history) <= sizeof(zeroes),
	       "a new one is copied from zeroes");

TABLE(unmappings, __u32, struct unmapping_history, FT_MAX_PROCESSES);

/* Turns the call's arguments into a range, and describes what is there. 0 if it is of no use. */
VERIFIED_ONCE int describe_unmapping(struct scratch *s, __u64 start, __u64 size, __u32 call)
{
	static const char loader_cache[] = "ld.so.cache";
	struct ft_unmapping *entry;
	struct vm_area_struct *vma;
	__u64 end = PAGE_ROUNDED(start + size), first;
	struct dentry *dentry;
	struct file *file;

	if (!s)
		return 0;
	if (call == FT_BY_BRK) {
		end = PAGE_ROUNDED(KERNEL_READ(current_task(), mm, brk));
		start = PAGE_ROUNDED(start);
	}
	if (!start || start % FT_PAGE_SIZE || (start >= end && call != FT_BY_SHMDT))
		return 0;
	forget_leaf(&s->vmas);
	vma = vma_from(&s->vmas, start);
	first = KERNEL_READ(vma, vm_start);
	if (call == FT_BY_SHMDT && first == start)
		end = KERNEL_READ(vma, vm_end);
	if (!vma || first >= end)
		return 0;
	entry = s->record.unmappings.entries;
	entry->flags = KERNEL_READ(vma, vm_flags) & (ANY_ACCESS | FT_MAP_SHARED);
	/* Allocators reserve more than they need, and trim it to align it. */
	if (!(entry->flags & ANY_ACCESS) && KERNEL_READ(vma, vm_end) >= end)
		return 0;
	entry->start = first > start ? first : start;
	entry->end = end;
	entry->was_tail = first < start;
	entry->call = call;
	entry->name[0] = '\0';
	file = KERNEL_READ(vma, vm_file);
	if (!file)
		return 1;
	dentry = KERNEL_READ(opened_path(file), dentry);
	entry->flags |= FT_MAP_FILE | (KERNEL_READ(dentry, d_inode, i_nlink) ? 0 : FT_MAP_UNLINKED);
	bpf_probe_read_kernel_str(entry->name, sizeof(entry->name),
				  KERNEL_READ(dentry, d_name.name));
	/* Most processes unmap nothing else, and so never need a history. */
	return bpf_strncmp(entry->name, sizeof(entry->name), loader_cache) != 0;
}

static __always_inline void remember_unmapping(const struct unmap_call *call)
{
	struct ft_process *process = current_process();
	struct ft_unmapping *entry, *last;
	struct unmapping_history *history;
	struct scratch *s;
	__u32 pid;

	s = process ? scratch_of(SCRATCH_MMAP_LOCK) : NULL;
	if (!s || !describe_unmapping(s, call->address, call->size, call->call))
		return;
	pid = visible_pid(current_task());
	if (!process->unmappings)
		bpf_map_update_elem(&unmappings, &pid, (void *)zeroes, BPF_ANY);
	history = bpf_map_lookup_elem(&unmappings, &pid);
	if (!history)
		return;
	entry = s->record.unmappings.entries;
	entry->time = bpf_ktime_get_ns();
	entry->tid = visible_id((__u64)current_task());
	/* A loop that maps and unmaps one buffer would soon push out all else. */
	last = &history->entries[(process->unmappings - 1) & (FT_UNMAPPINGS - 1)];
	if (last->start != entry->start || last->end != entry->end)
		last = &history->entries[process->unmappings++ & (FT_UNMAPPINGS - 1)];
	bpf_probe_read_kernel(last, sizeof(*last), entry);
}

static __always_inline void drop_unmappings(__u32 pid, struct ft_process *process)
{
	if (process->unmappings)
		bpf_map_delete_elem(&unmappings, &pid);
	process->unmappings = 0;
}

/* Sends the history to the crash stream, under s->header. */
static __always_inline void copy_unmappings(struct scratch *s)
{
	__u32 pid = s->header.pid;
	struct unmapping_history *history = bpf_map_lookup_elem(&unmappings, &pid);

	if (!history)
		return;
	s->record.unmappings.header = s->header;
	s->record.unmappings.header.type = FT_UNMAPPED;
	bpf_probe_read_kernel(s->record.unmappings.entries, sizeof(*history), history);
	emit_capture(s, sizeof(struct ft_unmappings));
}
