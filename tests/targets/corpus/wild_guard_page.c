// A guard page, but not a stack's.
// cause: wild-pointer
// says: guard page
#include "../common.h"
NOINLINE void overrun(char *bytes, size_t index)
{
	bytes[index] = 1;
}
int main(void)
{
	char *pages = map_pages(2, PROT_READ | PROT_WRITE);
	mprotect(pages + PAGE, PAGE, PROT_NONE);
	overrun(pages, HIDE(PAGE + 8));
	return 0;
}
