// Every byte of this good address is a letter.
// cause: write-to-read-only
#include "../common.h"
NOINLINE void write_printable(char *byte)
{
	*byte = 1;
}
int main(void)
{
	char *page = mmap((void *)(0x616263646161 & -PAGE), PAGE, PROT_READ,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	write_printable(page + 0x616263646161 % PAGE);
	return 0;
}
