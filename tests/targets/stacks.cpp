// Templates, lambdas, inlining, tail calls and a callback from libc, above one fault.
#include "common.h"
#include <functional>
#include <thread>
#include <vector>

namespace shop
{
struct Price {
	long cents;
};

static inline long cents_of(const Price *price)
{
	return price->cents * 3;
}

template <typename Item> struct Basket {
	std::vector<const Item *> items;
	NOINLINE long total() const
	{
		long sum = 0;
		for (const Item *item : items)
			sum += cents_of(item);
		return sum;
	}
};

namespace
{
Basket<Price> basket;
int compare(const void *, const void *)
{
	return basket.total() > 7;
}
} // namespace

NOINLINE long sort_prices(long count)
{
	long prices[2] = { count, 1 };
	qsort(prices, 2, sizeof(long), compare);
	return prices[0];
}
NOINLINE long forward_to_sort(long count)
{
	return sort_prices(count + 1);
}
NOINLINE long checkout(const std::function<long(long)> &step)
{
	return HIDE(step(2)) + 1;
}
NOINLINE void idle()
{
	for (;;)
		pause();
}
} // namespace shop

int main(int argc, char **)
{
	std::thread(shop::idle).detach();
	wait_for_paused_threads(1);
	shop::basket.items.push_back(HIDE((shop::Price *)nullptr));
	return shop::checkout([argc](long count) {
		       return HIDE(shop::forward_to_sort(count + argc)) + 1;
	       }) == 1;
}
