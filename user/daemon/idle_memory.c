#include "daemon/idle_memory.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>

#include "base/base.h"

/*
 * Most of what is resident is libraries' code and tables that were used once. Unmapped, they stay
 * in the page cache, first in line to be reclaimed. A debugger's breakpoints in them go too.
 */
static int unmap_constant_pages(struct dl_phdr_info *object, size_t size, void *unused)
{
	uintptr_t page = getpagesize();

	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t address = object->dlpi_addr + segment->p_vaddr;
		uintptr_t start = (address + page - 1) & -page;
		uintptr_t end = (address + segment->p_filesz) & -page;

		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
			madvise((void *)start, end - start, MADV_DONTNEED);
	}
	return 0;
}

void idle_memory_release(void)
{
	malloc_trim(0);
	dl_iterate_phdr(unmap_constant_pages, NULL);
}
