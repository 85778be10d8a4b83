// cause: wild-pointer
#include "../common.h"
NOINLINE int read_low(const int *value)
{
	return *value;
}
int main(void)
{
	return read_low(HIDE((int *)0x12f000)) == 1;
}
