/* A target's vDSO is the same as ours, and most of its pages were never touched, so we use ours. */
#pragma once

#include <sys/auxv.h>

#include "elf/module.h"

/* The bytes of the vDSO that a target has at `start`, or NULL. A 32-bit program has another. */
static inline const void *vdso_image(uint64_t start, size_t *size)
{
	const Elf64_Ehdr *ours = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!ours || start <= UINT32_MAX)
		return NULL;
	*size = ours->e_shoff + (size_t)ours->e_shnum * ours->e_shentsize;
	return ours;
}

/* NULL if the bytes are no ELF file. */
static inline struct module *module_from_bytes(const void *image, size_t size, const char *name)
{
	struct elf_file *file = elf_file_from_bytes(image, size);

	return file ? module_create(file, (struct file_origin){ name, -1 }, NULL) : NULL;
}
