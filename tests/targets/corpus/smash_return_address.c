// flags: -fno-stack-protector
// cause: stack-smashing
// text: AAAAAAAA
#include "../common.h"
NOINLINE void copy_unchecked(size_t size)
{
	char name[16];
	memset(HIDE(name), 'A', size);
	BARRIER();
}
int main(void)
{
	copy_unchecked(HIDE(64UL));
	return 0;
}
