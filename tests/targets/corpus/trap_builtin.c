// cause: trap
#include "../common.h"
NOINLINE void require(int holds)
{
	if (!holds)
		__builtin_trap();
}
int main(void)
{
	require(HIDE(0));
	return 0;
}
