// cause: wild-jump
// address: 0x100000f000
#include "../common.h"
NOINLINE int call_wild(int (*function)(void))
{
	return function() + 1;
}
int main(void)
{
	return call_wild((int (*)(void))HIDE(0x100000f000UL)) == 1;
}
