// only: aarch64, since x86-64 allows it
// cause: misaligned-access
// says: multiple of 8
// variable: counter
#include "../common.h"
NOINLINE long take_number(long *counter)
{
	long value;

	__asm__ volatile("ldxr %0, %1" : "=r"(value) : "Q"(*counter));
	return value;
}
int main(void)
{
	char *bytes = malloc(64);

	return take_number((long *)(bytes + HIDE(12))) == 1;
}
