// cause: trap
// says: int3
#include "../common.h"
NOINLINE void break_here(void)
{
	__asm__ volatile("int3");
}
int main(void)
{
	break_here();
	return 0;
}
