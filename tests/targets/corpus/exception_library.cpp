// cause: uncaught-exception
// only: glibc, since Debian has no C++ library for musl
// message: std::out_of_range: vector::_M_range_check
#include "../common.h"
#include <vector>
NOINLINE int tenth(const std::vector<int> &numbers)
{
	return numbers.at(10);
}
int main()
{
	return tenth({ 1, 2, 3 }) == 1;
}
