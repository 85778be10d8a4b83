// It prints what glibc would, but only calls abort().
// cause: abort
// says: give_up()
#include "../common.h"
NOINLINE void give_up(const char *why)
{
	fputs(why, stderr);
	abort();
}
int main(void)
{
	give_up(strdup("free(): invalid pointer. Assertion `x' failed.\n"));
	return 0;
}
