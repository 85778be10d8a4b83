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

#ifdef __x86_64__
/* push %rbp; mov %rsp,%rbp; sub $32,%rsp; call *%rsi; leave; ret */
static const unsigned char inner[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0x83,
				       0xec, 0x20, 0xff, 0xd6, 0xc9, 0xc3 };
/* push %rbp; mov %rsp,%rbp; call *%rdx; leave; ret */
static const unsigned char outer[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd2, 0xc9, 0xc3 };
/* xor %ebp,%ebp; sub $24,%rsp; call *%rsi */
static const unsigned char frameless[] = { 0x31, 0xed, 0x48, 0x83, 0xec, 0x18, 0xff, 0xd6 };
#else
/* stp x29, x30, [sp, #-48]!; mov x29, sp; blr x1; brk #0 */
static const uint32_t inner[] = { 0xa9bd7bfd, 0x910003fd, 0xd63f0020, 0xd4200000 };
/* stp x29, x30, [sp, #-64]!; mov x29, sp; blr x2; brk #0 */
static const uint32_t outer[] = { 0xa9bc7bfd, 0x910003fd, 0xd63f0040, 0xd4200000 };
/* mov x29, #0; str x30, [sp, #-32]!; blr x1 */
static const uint32_t frameless[] = { 0xd280001d, 0xf81e0ffe, 0xd63f0020 };
#endif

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
	__builtin___clear_cache(code, code + PAGE);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = is_mode(argc, argv, "named") || fd >= 0 ? fopen(path, "w") : NULL;
	if (map) {
		fprintf(map, "%lx 40 replaced\nnonsense\n", (uintptr_t)code);
		fprintf(map, "%lx %zx Script::outer (main.js:3)\n%p %zx Script::inner\n",
			(uintptr_t)code, sizeof(outer), code + 64, sizeof(inner));
		fclose(map);
	}
	enter_jit(code);
	return 0;
}
