// cause: abort
// only: glibc, since Debian has no C++ library for musl
// says: std::terminate
#include "../common.h"
#include <stdexcept>
#include <thread>
NOINLINE void forget_to_join()
{
	std::thread sleeper(pause);
}
int main()
{
	try {
		throw std::runtime_error("long gone");
	} catch (const std::exception &) {
		BARRIER();
	}
	forget_to_join();
	return 0;
}
