/* Damages the heap or the stack in the way that its argument names. It is built for musl too. */
#include "common.h"

NOINLINE void fill_local(size_t size)
{
	char local[16];

	memset(HIDE(local), 'x', size);
}

int main(int argc, char **argv)
{
	char *block = malloc(40), *kept = malloc(40);

	HIDE(kept);
	if (is_mode(argc, argv, "double-free")) {
		free(HIDE(block));
		free(HIDE(block));
	} else if (is_mode(argc, argv, "overflow")) {
		memset(HIDE(block), 'x', HIDE(41));
		free(HIDE(block));
	} else if (is_mode(argc, argv, "stray-free")) {
		free(HIDE((char *)0x7654321000));
	} else if (is_mode(argc, argv, "bad-link")) {
		free(HIDE(kept));
		free(HIDE(block));
		*(volatile uintptr_t *)HIDE(block) = 0x7654321000 ^ (uintptr_t)block >> 12;
		HIDE(malloc(40));
		HIDE(malloc(40));
	} else if (is_mode(argc, argv, "smash")) {
		fill_local(HIDE(32));
	} else if (is_mode(argc, argv, "own-halt")) {
		__asm__ volatile("hlt");
	}
	return 0;
}
