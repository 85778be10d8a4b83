// flags: -fstack-protector-all
// cause: stack-smashing
// says: copy_name()
// message: stack smashing detected
// message on musl: none
#include "../common.h"
NOINLINE int copy_name(size_t size)
{
	char name[16];
	memset(HIDE(name), 'A', size);
	return HIDE(name)[0];
}
int main(void)
{
	return copy_name(HIDE(32UL)) == 1;
}
