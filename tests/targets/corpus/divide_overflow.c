// only: x86_64, since arm64's division never faults
// cause: divide-error
// says: overflowed
#include "../common.h"
NOINLINE int quotient(int a, int b)
{
	return a / b;
}
int main(void)
{
	return quotient(HIDE(INT32_MIN), HIDE(-1)) == 1;
}
