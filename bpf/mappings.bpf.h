/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Lists a dying process's mappings, since /proc/PID is gone before user space could read it. */
#pragma once

#include "files.bpf.h"
#include "user_memory.bpf.h"
#include "vma.bpf.h"

/* Past this many mappings, only code is listed. */
#define FULLY_LISTED_MAPPINGS 4096
#define MAX_MAPPINGS (1 << 17)

#define NEARBY (1ULL << 36)
#define VM_ACCESS (FT_MAP_READ | FT_MAP_WRITE | FT_MAP_EXEC | FT_MAP_SHARED)

static __always_inline int find_nearby_pointer(struct scratch *s, __u32 index)
{
	__u64 word = s->words[(FT_CHUNK_SIZE / 8 - 1 - index) & (FT_CHUNK_SIZE / 8 - 1)];

	s->relocated = word - s->record.mapping.end + NEARBY < 2 * NEARBY;
	return s->relocated;
}
SCRATCH_LOOP(find_nearby_pointer)

/*
 * Truncating a file discards even the private copies of its pages. Unlike any time stamp, the page
 * that holds a library's GOT therefore shows whether it was copied over or only touched.
 */
static __always_inline __u32 relocation_flags(struct scratch *s, struct vm_area_struct *vma)
{
	struct ft_mapping *record = &s->record.mapping;

	if ((record->flags & VM_ACCESS) != FT_MAP_READ || !KERNEL_READ(vma, anon_vma))
		return 0;
	s->relocated = false;
	if (read_user(s->words, FT_CHUNK_SIZE, record->end - FT_CHUNK_SIZE))
		REPEAT(FT_CHUNK_SIZE / 8, find_nearby_pointer, s);
	return s->relocated ? FT_MAP_RELOCATED : FT_MAP_RELOCATION_LOST;
}

VERIFIED_ONCE int emit_mapping(struct scratch *s, __u64 vma_address)
{
	struct vm_area_struct *vma = (struct vm_area_struct *)vma_address;
	__u64 file = (__u64)KERNEL_READ(vma, vm_file), size = 0;
	struct ft_mapping *record;
	struct inode *inode;

	if (!s)
		return 0;
	record = &s->record.mapping;
	record->header = s->header;
	record->header.type = FT_MAPPING;
	record->start = KERNEL_READ(vma, vm_start);
	record->end = KERNEL_READ(vma, vm_end);
	record->offset = KERNEL_READ(vma, vm_pgoff) * FT_PAGE_SIZE;
	record->flags = KERNEL_READ(vma, vm_flags) & VM_ACCESS;
	if (file) {
		record->flags |=
			FT_MAP_FILE | (identify_file(file, &record->id) ? 0 : FT_MAP_UNLINKED);
		record->flags |= relocation_flags(s, vma);
		inode = KERNEL_READ((struct file *)file, f_inode);
		record->ctime = INODE_TIME(inode, i_ctime);
		if (file != s->last_file) {
			walk_file_path(s, file);
			size = take_path(s, record->path);
		}
	}
	s->last_file = file;
	record->path_size = size;
	emit_capture(s, sizeof(*record) + size);
	return 0;
}

static __always_inline int mapping_step(struct scratch *s, __u32 index)
{
	struct vm_area_struct *vma;

	vma = vma_from(&s->vmas, s->cursor);
	if (!vma)
		return 1;
	s->cursor = s->vmas.range_last + 1;
	if (index < FULLY_LISTED_MAPPINGS || (KERNEL_READ(vma, vm_flags) & FT_MAP_EXEC))
		emit_mapping(s, (__u64)vma);
	else
		s->partial = true;
	return 0;
}
SCRATCH_LOOP(mapping_step)

static __always_inline void list_mappings(struct scratch *s)
{
	s->cursor = 0;
	s->last_file = 0;
	s->partial = false;
	REPEAT(MAX_MAPPINGS, mapping_step, s);
}

/* Lists the mappings on both sides of an address that matters, which a partial list may lack. */
VERIFIED_ONCE int list_mappings_near(struct scratch *s, __u64 address)
{
	struct vm_area_struct *vma;

	if (!s)
		return 0;
	s->last_file = 0;
	address = address > FT_PAGE_SIZE ? address - FT_PAGE_SIZE : 0;
	UNROLLED
	for (int i = 0; i < 3; i++) {
		vma = vma_from(&s->vmas, address);
		if (!vma)
			break;
		address = s->vmas.range_last + 1;
		emit_mapping(s, (__u64)vma);
	}
	return 0;
}
