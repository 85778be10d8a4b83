// On x86-64, a general protection fault with no bad address in it.
// cause: illegal-instruction
// says: hlt
// says on aarch64: Only the kernel may run 'mrs x0, sctlr_el1'
#include "../common.h"
NOINLINE void halt(void)
{
#ifdef __x86_64__
	__asm__ volatile("hlt");
#else
	__asm__ volatile("mrs x0, sctlr_el1" : : : "x0");
#endif
}
int main(void)
{
	halt();
	return 0;
}
