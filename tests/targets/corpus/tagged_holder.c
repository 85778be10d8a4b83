// The object that holds the bad pointer is reached through a tagged one.
// only: aarch64, since it ignores the top byte of an address
// cause: text-as-pointer
// text: overflow
// variable: order->total
#include "../common.h"
struct order {
	long number, *total;
};
NOINLINE long total_of(const struct order *order)
{
	return *order->total + HIDE(order)->number;
}
int main(void)
{
	struct order *order = calloc(1, sizeof(*order));

	order->total = (long *)0x776f6c667265766f; /* "overflow" */
	return total_of((struct order *)((uintptr_t)order | 0xb4UL << 56)) == 1;
}
