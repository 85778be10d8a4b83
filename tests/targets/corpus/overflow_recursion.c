// cause: stack-overflow
// says: descend() recursed
#include "../common.h"
NOINLINE long descend(long depth)
{
	long below = HIDE(depth) < 0 ? 0 : descend(depth + 1);
	return HIDE(below) + 1;
}
int main(void)
{
	return descend(0) == 1;
}
