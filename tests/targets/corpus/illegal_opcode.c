// cause: illegal-instruction
#include "../common.h"
NOINLINE void run_invalid(void)
{
#ifdef __x86_64__
	__asm__ volatile(".byte 0x06");
#else
	__asm__ volatile(".inst 0xffffffff");
#endif
}
int main(void)
{
	run_invalid();
	return 0;
}
