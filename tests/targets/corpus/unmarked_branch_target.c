// only: aarch64, since it needs branch target identification
// cause: wild-jump
// says: not marked as a target
#include "../common.h"
#define PROT_GUARDED 0x10
NOINLINE int call_unmarked(int (*function)(void))
{
	return function() + 1;
}
int main(void)
{
	uint32_t *code = (uint32_t *)map_pages(1, PROT_READ | PROT_WRITE);

	code[0] = 0xd65f03c0; /* ret */
	mprotect(code, PAGE, PROT_READ | PROT_EXEC | PROT_GUARDED);
	return call_unmarked((int (*)(void))code) == 1;
}
