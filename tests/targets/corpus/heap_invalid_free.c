// cause: heap-corruption
// message: invalid pointer
// message on musl: none
#include "../common.h"
NOINLINE void release_middle(char *block)
{
	free(block + HIDE(1));
	BARRIER();
}
int main(void)
{
	release_middle(calloc(1, 64));
	return 0;
}
