// only: x86_64, since arm64's vectors need no alignment
// cause: misaligned-access
// says: multiple of 16
#include "../common.h"
#include <emmintrin.h>
NOINLINE void clear_block(__m128i *block)
{
	_mm_store_si128(HIDE(block), _mm_setzero_si128());
	BARRIER();
}
int main(void)
{
	char *bytes = malloc(64);

	clear_block((__m128i *)(bytes + HIDE(4)));
	return 0;
}
