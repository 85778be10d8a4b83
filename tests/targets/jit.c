/*
 * Calls generated code, which calls back into a fault.
 * Usage: jit named|in-file|anonymous|frameless, or jit on-disk FILE
 */
#include "common.h"
#include <fcntl.h>

NOINLINE void called_from_jit(int *value)
{
	*value = 1;
}

/* push %rbp; mov %rsp,%rbp; sub $32,%rsp; call *%rsi; leave; ret */
static const unsigned char inner[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0x83,
				       0xec, 0x20, 0xff, 0xd6, 0xc9, 0xc3 };
/* push %rbp; mov %rsp,%rbp; call *%rdx; leave; ret */
static const unsigned char outer[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd2, 0xc9, 0xc3 };
/* xor %ebp,%ebp; sub $24,%rsp; call *%rsi */
static const unsigned char frameless[] = { 0x31, 0xed, 0x48, 0x83, 0xec, 0x18, 0xff, 0xd6 };

NOINLINE void enter_jit(char *code)
{
	((void (*)(int *, void *, void *))code)(NULL, called_from_jit, code + 64);
	BARRIER();
}

int main(int argc, char **argv)
{
	char *code = map_pages(1, PROT_READ | PROT_WRITE | PROT_EXEC), path[64];
	int fd = is_mode(argc, argv, "in-file") ? memfd_create("jit", 0) : -1;
	FILE *map;

	if (is_mode(argc, argv, "on-disk") && argc > 2)
		fd = open(argv[2], O_RDWR | O_CREAT, 0600);
	if (fd >= 0 && ftruncate(fd, PAGE) == 0)
		code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_SHARED, fd, 0);
	memcpy(code, outer, sizeof(outer));
	memcpy(code + 64, inner, sizeof(inner));
	if (is_mode(argc, argv, "frameless"))
		memcpy(code, frameless, sizeof(frameless));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = is_mode(argc, argv, "named") || fd >= 0 ? fopen(path, "w") : NULL;
	if (map) {
		fprintf(map, "%lx 40 replaced\nnonsense\n", (uintptr_t)code);
		fprintf(map, "%lx 8 Script::outer (main.js:3)\n%p c Script::inner\n",
			(uintptr_t)code, code + 64);
		fclose(map);
	}
	enter_jit(code);
	return 0;
}
