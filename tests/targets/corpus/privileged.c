// A general protection fault with no bad address in it.
// cause: illegal-instruction
// says: hlt
#include "../common.h"
NOINLINE void halt(void)
{
	__asm__ volatile("hlt");
}
int main(void)
{
	halt();
	return 0;
}
