// cause: assertion
// message: Assertion `size > 0' failed
// message on musl: Assertion failed: size > 0
#include "../common.h"
#include <assert.h>
NOINLINE void reserve(int size)
{
	assert(size > 0);
}
int main(void)
{
	reserve(HIDE(0));
	return 0;
}
