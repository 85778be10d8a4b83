// flags: -fno-stack-protector
// cause: stack-smashing
// text: AAAAAAAA
// text on signed: none
// says on signed: the text "AAAAA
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
