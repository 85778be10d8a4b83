// cause: stack-overflow
// says: parse_nested() recursed
#include "../common.h"
NOINLINE long parse_nested(long depth)
{
	volatile char buffer[100000];
	buffer[0] = 1;
	return (HIDE(depth) < 0 ? 0 : parse_nested(depth + 1)) + buffer[0];
}
int main(void)
{
	return parse_nested(0) == 1;
}
