// cause: abort
// message: buffer overflow detected
// only: glibc, since musl has no _FORTIFY_SOURCE
#include "../common.h"
NOINLINE int copy_fortified(const char *text, size_t size)
{
	char name[8];
	__builtin___memcpy_chk(name, text, size, sizeof(name));
	return HIDE(name)[0];
}
int main(void)
{
	return copy_fortified("a name that is too long", HIDE(20UL)) == 1;
}
