// only: x86_64, since arm64's vectors need no alignment
// cause: wild-pointer
#include "../common.h"
#include <emmintrin.h>
NOINLINE void clear_wild_block(__m128i *block)
{
	_mm_store_si128(block, _mm_setzero_si128());
}
int main(void)
{
	clear_wild_block((__m128i *)HIDE(0x100000f004UL));
	return 0;
}
