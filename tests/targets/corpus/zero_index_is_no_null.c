// One of the address's two registers is 0, but it is the index.
// cause: wild-pointer
#include "../common.h"
NOINLINE char byte_at(const char *bytes, size_t index)
{
	return bytes[index];
}
int main(void)
{
	return byte_at(HIDE((char *)0x10203000f000), HIDE(0UL)) == 1;
}
