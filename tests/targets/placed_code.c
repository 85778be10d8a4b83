/*
 * Code in unusual places. `far` is in a segment of its own if the linker is told to move it. With
 * -DLIBRARY this is the library, and with -DHOST the program that calls it.
 * Usage: placed_code stay|remap|replace|file crash|spin|wait
 */
#include "common.h"

#include <link.h>

int near_call(int *pointer, long rounds);

#ifndef HOST
/* No program that moves its code has less than a page of it. */
__asm__(".text\n.skip 4096");

__attribute__((section(".far"))) NOINLINE int far_work(int *pointer, long rounds)
{
	for (long i = 0; i < rounds; i++)
		BARRIER();
	return *pointer;
}

NOINLINE int near_call(int *pointer, long rounds)
{
	return far_work(pointer, rounds) + 1;
}
#endif

#ifndef LIBRARY
static char *code;
static size_t code_size;

static int find_code(struct dl_phdr_info *info, size_t size, void *address)
{
	for (int i = 0; i < info->dlpi_phnum; i++) {
		uintptr_t start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
		uintptr_t end = start + info->dlpi_phdr[i].p_memsz;

		if (info->dlpi_phdr[i].p_type == PT_LOAD &&
		    (uintptr_t)address - start < end - start) {
			code = (char *)(start & -PAGE);
			code_size = (end - (uintptr_t)code + PAGE - 1) & -PAGE;
		}
	}
	return 0;
}

/* As the loaders of huge pages do it. Only a library can be replaced in steps, from outside it. */
static void move_code(const char *how)
{
	char *copy = map_pages(code_size / PAGE, PROT_READ | PROT_WRITE);
	int fd = memfd_create("huge", 0);

	memcpy(copy, code, code_size);
	if (!strcmp(how, "file") && write(fd, code, code_size) > 0) {
		(void)mmap(code, code_size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0);
	} else if (!strcmp(how, "replace")) {
		(void)mmap(code, code_size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
			   0);
		memcpy(code, copy, code_size);
		mprotect(code, code_size, PROT_READ | PROT_EXEC);
	} else if (!strcmp(how, "remap")) {
		mprotect(copy, code_size, PROT_READ | PROT_EXEC);
		mremap(copy, code_size, code_size, MREMAP_MAYMOVE | MREMAP_FIXED, code);
	}
}

int main(int argc, char **argv)
{
	dl_iterate_phdr(find_code, near_call);
	move_code(argv[1]);
	if (!strcmp(argv[2], "wait"))
		wait_for_go();
	return near_call(strcmp(argv[2], "crash") ? &argc : NULL,
			 strcmp(argv[2], "crash") ? 500000000 : 0) != argc + 1;
}
#endif
