// cause: text-as-pointer
// text: Libr
#include "../common.h"
NOINLINE size_t name_length(const char *name)
{
	return strlen(name) + 1;
}
int main(void)
{
	return name_length(HIDE((char *)0x7262694c)) == 1;
}
