// only: aarch64, since it needs memory tagging
// cause: wild-pointer
// says: through a pointer with tag 0x3
// variable: block
#include "../common.h"
#include <sys/prctl.h>
#define CHECK_TAGS_AT_ONCE 3 /* PR_TAGGED_ADDR_ENABLE | PR_MTE_TCF_SYNC */
#define PROT_TAGGED 0x20
NOINLINE long read_stale(const long *block)
{
	return *block;
}
int main(void)
{
	char *page;

	if (prctl(55, CHECK_TAGS_AT_ONCE, 0, 0, 0)) /* PR_SET_TAGGED_ADDR_CTRL */
		return 1;
	page = map_pages(1, PROT_READ | PROT_WRITE | PROT_TAGGED);
	return read_stale((long *)((uintptr_t)page | 3UL << 56)) == 1;
}
