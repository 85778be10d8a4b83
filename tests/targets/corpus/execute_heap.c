// cause: execute-non-executable
// says: the heap
// says on musl: not executable
#include "../common.h"
NOINLINE int call_data(int (*function)(void))
{
	return function() + 1;
}
int main(void)
{
	return call_data((int (*)(void))memset(malloc(16), 0xc3, 16)) == 1;
}
