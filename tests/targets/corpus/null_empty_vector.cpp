// cause: null-dereference
// only: glibc, since Debian has no C++ library for musl
#include "../common.h"
#include <vector>
NOINLINE int last_of(const std::vector<int> &numbers)
{
	return numbers.back();
}
int main()
{
	std::vector<int> none;
	return last_of(*HIDE(&none)) == 1;
}
