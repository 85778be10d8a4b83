// cause: wild-pointer
// says: MAP_FAILED
#include "../common.h"
NOINLINE char first_byte(const char *bytes)
{
	return *bytes;
}
int main(void)
{
	return first_byte(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, -1, 0));
}
