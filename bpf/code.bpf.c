// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * Announces where the watched processes have code. The tracer's own records come before a mapping
 * is made, so that its file can be opened in time; these come after, when it has an address.
 */
#include "code_gaps.h"
#include "files.bpf.h"
#include "syscalls.bpf.h"
#include "vma.bpf.h"

#define MAP_FIXED_OR_NOREPLACE 0x100010

/* Bounds what one call costs the target. Past this, user space reads /proc instead. */
#define MAX_SEARCHED_MAPPINGS 2048

struct ft_code_gap gaps[FT_CODE_GAPS];

static __always_inline void note_gap(const struct ft_mapped *lost)
{
	struct ft_code_gap *gap = &gaps[lost->header.pid % FT_CODE_GAPS];

	if (!gap->last)
		gap->first = lost->header.time;
	if (!gap->last || lost->start < gap->start)
		gap->start = lost->start;
	if (!gap->last || lost->end > gap->end)
		gap->end = lost->end;
	gap->last = lost->header.time;
}

VERIFIED_ONCE int announce_code(struct scratch *s, __u64 vma_address)
{
	struct task_struct *task = current_task();
	struct vm_area_struct *vma = (struct vm_area_struct *)vma_address;
	__u64 file = (__u64)KERNEL_READ(vma, vm_file), size = 0;
	struct ft_mapped *record;

	if (!s)
		return 0;
	record = &s->record.mapped;
	record->header = s->header;
	record->start = KERNEL_READ(vma, vm_start);
	record->end = KERNEL_READ(vma, vm_end);
	record->offset = KERNEL_READ(vma, vm_pgoff) * FT_PAGE_SIZE;
	record->fd = FT_FD_NONE;
	identify_root(root_path(task), &record->root);
	if (file) {
		record->header.type = FT_CODE_FILE;
		identify_file(file, &record->id);
		walk_file_path(s, file);
		size = take_path(s, record->path);
	} else if (record->start == vdso_address(KERNEL_READ(task, mm))) {
		record->header.type = FT_CODE_VDSO;
	} else {
		record->header.type = FT_CODE_ANONYMOUS;
	}
	record->path_size = size;
	if (bpf_ringbuf_output(&lifecycle_ring, record, sizeof(*record) + size, 0)) {
		note_gap(record);
		count_lost(FT_STREAM_LIFECYCLE);
	}
	return 0;
}

/* Anonymous memory merges with its neighbours, so it can be larger than was asked for. */
static __always_inline bool may_have_size(struct vm_area_struct *vma, __u64 pages)
{
	__u64 has = (KERNEL_READ(vma, vm_end) - KERNEL_READ(vma, vm_start)) / FT_PAGE_SIZE;

	return !pages || has == pages || (has > pages && !KERNEL_READ(vma, vm_file));
}

static __always_inline int code_step(struct scratch *s, __u32 index)
{
	struct vm_area_struct *vma = vma_from(&s->vmas, s->cursor);

	if (!vma || KERNEL_READ(vma, vm_start) >= s->cursor_end) {
		s->partial = false;
		return 1;
	}
	s->cursor = s->vmas.range_last + 1;
	if ((KERNEL_READ(vma, vm_flags) & FT_MAP_EXEC) && may_have_size(vma, s->budget))
		announce_code(s, (__u64)vma);
	return 0;
}
SCRATCH_LOOP(code_step)

/* Announces the code between two addresses; if pages is not 0, only what may have that many. */
static __always_inline void list_code(struct scratch *s, __u64 start, __u64 end, __u32 pages)
{
	forget_leaf(&s->vmas);
	s->cursor = start;
	s->cursor_end = end;
	s->budget = pages;
	s->partial = true;
	REPEAT(MAX_SEARCHED_MAPPINGS, code_step, s);
	if (s->partial) {
		s->header.type = FT_CODE_UNLISTED;
		if (bpf_ringbuf_output(&lifecycle_ring, &s->header, sizeof(s->header), 0))
			count_lost(FT_STREAM_LIFECYCLE);
	}
}

SEC("raw_tp/sched_process_exec")
int on_new_program(void *context)
{
	struct task_struct *task = current_task();
	struct ft_process *process = current_process();
	struct scratch *s = scratch_of(SCRATCH_EXEC);

	if (!process || !s)
		return 0;
	fill_header(&s->header, FT_CODE_UNLISTED, task, process);
	list_code(s, 0, ~0ULL, 0);
	return 0;
}

/* The lock is still held here, so the mappings are complete and do not move. */
SEC("raw_tp/mmap_lock_released")
int on_mmap_unlock(void *context)
{
	struct task_struct *task = typed_task();
	struct ft_process *process;
	struct mmap_call call;
	struct scratch *s;
	bool placed;

	if (read_mmap_call(task, &call))
		placed = call.flags & MAP_FIXED_OR_NOREPLACE;
	else if (read_mprotect_call(task, &call))
		placed = true;
	else
		return 0;
	if (!(call.protection & FT_MAP_EXEC))
		return 0;
	process = current_process();
	s = scratch_of(SCRATCH_MMAP_LOCK);
	if (!process || !s)
		return 0;
	fill_header(&s->header, FT_CODE_UNLISTED, current_task(), process);
	/* Nothing tells us which address the kernel chose, so we look for one of the right size. */
	list_code(s, placed ? call.address : 0, placed ? call.address + call.size : ~0ULL,
		  placed ? 0 : (call.size + FT_PAGE_SIZE - 1) / FT_PAGE_SIZE);
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
