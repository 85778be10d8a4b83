// cause: assertion
#include "../common.h"
#include <assert.h>
NOINLINE void check_block(int valid)
{
	assert(valid && "double free or corruption");
}
int main(void)
{
	check_block(HIDE(0));
	return 0;
}
