// cause: wild-pointer
// says: just past the end of
#include "../common.h"
NOINLINE long sum_bytes(const volatile char *bytes, size_t count)
{
	long sum = 0;
	for (size_t i = 0; i < count; i++)
		sum += bytes[i];
	return sum;
}
int main(void)
{
	char *pages = map_pages(3, PROT_READ | PROT_WRITE);
	munmap(pages + PAGE, 2 * PAGE);
	return sum_bytes(pages, HIDE(2 * PAGE)) == 1;
}
