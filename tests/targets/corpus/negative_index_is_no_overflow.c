// cause: wild-pointer
#include "../common.h"
NOINLINE char local_at(long index)
{
	volatile char bytes[64];
	bytes[0] = 1;
	return bytes[index];
}
int main(void)
{
	return local_at(HIDE(-(64L << 20)));
}
