// cause: trap
// says: int3
// says on aarch64: brk #0xf000
#include "../common.h"
NOINLINE void break_here(void)
{
#ifdef __x86_64__
	__asm__ volatile("int3");
#else
	__asm__ volatile("brk #0xf000");
#endif
}
int main(void)
{
	break_here();
	return 0;
}
