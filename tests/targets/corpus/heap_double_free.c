// cause: heap-corruption
// message: double free
// says: release_twice()
// message on musl: none
// says on musl: double free
// cause on static: use-after-unmap
#include "../common.h"
NOINLINE void release_twice(char *block)
{
	free(HIDE(block));
	free(HIDE(block));
	BARRIER();
}
int main(void)
{
	release_twice(malloc(24));
	return 0;
}
