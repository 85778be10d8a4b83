// cause: write-to-read-only
#include "../common.h"
NOINLINE void write_mapped_marker(char *byte)
{
	*byte = 1;
}
int main(void)
{
	char *page = mmap((void *)(0xdeadbeef & -PAGE), PAGE, PROT_READ,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	write_mapped_marker(page + 0xdeadbeef % PAGE);
	return 0;
}
