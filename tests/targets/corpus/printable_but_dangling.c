// cause: use-after-unmap
#include "../common.h"
NOINLINE char read_printable(const char *byte)
{
	return *byte;
}
int main(void)
{
	char *pages = mmap((void *)0x616263640000, 16 * PAGE, PROT_READ,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	munmap(pages + 4 * PAGE, 12 * PAGE);
	return read_printable(pages + (4 * PAGE & ~0xffffUL) + 0x6161);
}
