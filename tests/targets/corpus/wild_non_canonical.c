// cause: wild-pointer
// address: 0xdead00000000beef
// says: the kernel reports as 0
// says on aarch64: is no valid address
#include "../common.h"
NOINLINE void store_far(int *value)
{
	*value = 1;
}
int main(void)
{
	store_far(HIDE((int *)0xdead00000000beef));
	return 0;
}
