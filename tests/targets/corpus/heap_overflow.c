// cause: heap-corruption
// message: corrupted top size
// only: glibc, since musl's malloc() does not notice
#include "../common.h"
NOINLINE char *grow_after_overflow(void)
{
	memset(HIDE((char *)malloc(24)), 0x7e, HIDE(40UL));
	return HIDE((char *)malloc(4000));
}
int main(void)
{
	return grow_after_overflow() == NULL;
}
