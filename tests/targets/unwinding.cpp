/* Throws through functions that have return probes, and prints how many it caught. */
#include "common.h"
#include <stdexcept>

namespace shop
{
NOINLINE int check(int n)
{
	if (n % 2)
		throw std::runtime_error("odd");
	return n;
}

NOINLINE int pass(int n)
{
	return HIDE(check(n)) + 1;
}
} // namespace shop

int main()
{
	int caught = 0;

	for (int i = 0; i < 10; i++) {
		try {
			shop::pass(i);
		} catch (const std::exception &) {
			caught++;
		}
	}
	printf("caught %d\n", caught);
	return 0;
}
