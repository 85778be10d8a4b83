// cause: wild-pointer
// says: one bit (bit 52)
#include "../common.h"
NOINLINE long read_flipped(const long *value)
{
	return *value;
}
int main(void)
{
	return read_flipped((long *)((uintptr_t)calloc(1, 8) ^ 1UL << 52)) == 1;
}
