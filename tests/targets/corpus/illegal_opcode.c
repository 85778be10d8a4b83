// cause: illegal-instruction
#include "../common.h"
NOINLINE void run_invalid(void)
{
	__asm__ volatile(".byte 0x06");
}
int main(void)
{
	run_invalid();
	return 0;
}
