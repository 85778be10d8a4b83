// cause: abort
// only: glibc, since Debian has no C++ library for musl
#include "../common.h"
#include <stdexcept>
NOINLINE void fail_harmlessly()
{
	throw std::runtime_error("caught");
}
NOINLINE void stop_later()
{
	abort();
}
int main()
{
	try {
		fail_harmlessly();
	} catch (const std::exception &) {
		stop_later();
	}
	return 0;
}
