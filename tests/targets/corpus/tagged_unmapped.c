// only: aarch64, since it ignores the top byte of an address
// cause: use-after-unmap
// says: 0x2a in its top byte
// variable: page
#include "../common.h"
NOINLINE long read_tagged(const long *page)
{
	return page[2];
}
int main(void)
{
	char *pages = map_pages(3, PROT_READ | PROT_WRITE);

	munmap(pages + PAGE, PAGE);
	return read_tagged((long *)((uintptr_t)(pages + PAGE) | 0x2aUL << 56)) == 1;
}
