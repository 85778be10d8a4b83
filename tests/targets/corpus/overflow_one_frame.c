// cause: stack-overflow
// says: fill_huge()
#include "../common.h"
NOINLINE int fill_huge(size_t size)
{
	volatile char buffer[size];
	buffer[0] = 1;
	return buffer[0];
}
int main(void)
{
	return fill_huge(HIDE(32UL << 20)) == 2;
}
