// A bad address in rbp raises SIGBUS, with no file in it.
// only: x86_64, since it is about a fault in the stack segment
// cause: wild-pointer
// address: 0x8001020304050600
#include "../common.h"
NOINLINE void through_rbp(void)
{
	__asm__ volatile("push %%rbp; mov %0, %%rbp; mov (%%rbp), %%rax; pop %%rbp"
			 :
			 : "c"(0x8001020304050600)
			 : "rax");
}
int main(void)
{
	through_rbp();
	return 0;
}
