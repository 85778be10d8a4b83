// cause: abort
// only: glibc, since Debian has no C++ library for musl
// says: handling an exception, std::runtime_error: handled
#include "../common.h"
#include <stdexcept>
#include <thread>
NOINLINE void fail_and_be_caught()
{
	throw std::runtime_error("handled");
}
NOINLINE void drop_thread()
{
	std::thread sleeper(pause);
}
int main()
{
	try {
		fail_and_be_caught();
	} catch (const std::exception &) {
		drop_thread();
	}
	return 0;
}
