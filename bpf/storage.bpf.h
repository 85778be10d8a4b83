/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Describes the file system behind a mapping that raised SIGBUS. By the time that user space could
 * ask, the file and even its mount may have gone with the process.
 */
#pragma once

#include "files.bpf.h"

#define TMPFS_MAGIC 0x01021994
#define SECTOR_SIZE 512

VERIFIED_ONCE int describe_storage(struct scratch *s, __u64 address)
{
	struct shmem_sb_info *tmpfs;
	struct ft_storage *record;
	struct super_block *sb;
	struct file *file;

	if (!s || find_range(&s->vmas, address) || !s->vmas.range_vma)
		return 0;
	file = KERNEL_READ((struct vm_area_struct *)s->vmas.range_vma, vm_file);
	if (!file)
		return 0;
	sb = KERNEL_READ(file, f_inode, i_sb);
	record = &s->record.storage;
	record->header = s->header;
	record->header.type = FT_STORAGE;
	identify_file((__u64)file, &record->id);
	record->allocated = KERNEL_READ(file, f_inode, i_blocks) * SECTOR_SIZE;
	record->size = record->used = 0;
	bpf_probe_read_kernel_str(record->type, sizeof(record->type),
				  KERNEL_READ(sb, s_type, name));
	tmpfs = KERNEL_READ(sb, s_fs_info);
	if (bpf_core_field_exists(tmpfs->max_blocks) && KERNEL_READ(sb, s_magic) == TMPFS_MAGIC) {
		record->size = KERNEL_READ(tmpfs, max_blocks) * FT_PAGE_SIZE;
		record->used = KERNEL_READ(tmpfs, used_blocks.count) * (__s64)FT_PAGE_SIZE;
	}
	emit_capture(s, sizeof(*record));
	return 0;
}
