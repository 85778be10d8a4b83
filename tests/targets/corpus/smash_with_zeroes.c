// It arrives at address 0, but by a return.
// flags: -fno-stack-protector
// cause: stack-smashing
#include "../common.h"
NOINLINE void clear_unchecked(size_t size)
{
	char name[16];
	memset(HIDE(name), 0, size);
	BARRIER();
}
int main(void)
{
	clear_unchecked(HIDE(96UL));
	return 0;
}
