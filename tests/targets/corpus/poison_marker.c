// cause: poisoned-pointer
// address: 0xdeadbeef
#include "../common.h"
NOINLINE void write_marked(int *value)
{
	*value = 1;
}
int main(void)
{
	write_marked(HIDE((int *)0xdeadbeef));
	return 0;
}
