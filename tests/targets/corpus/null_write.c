// cause: null-dereference
// says: Write to 0x0
// variable: counter
#include "../common.h"
NOINLINE void reset_counter(int *counter)
{
	*counter = 0;
}
int main(void)
{
	reset_counter(HIDE((int *)NULL));
	return 0;
}
