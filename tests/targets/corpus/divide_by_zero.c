// only: x86_64, since arm64's division never faults
// cause: divide-error
// says: division by zero in average()
#include "../common.h"
NOINLINE int average(int sum, int count)
{
	return sum / count;
}
int main(void)
{
	return average(HIDE(10), HIDE(0)) == 1;
}
