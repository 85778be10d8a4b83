// Clang unwinds to the noexcept function before it gives up, and GCC does not.
// only: glibc, since Debian has no C++ library for musl
// stack: differs by compiler
// cause: uncaught-exception
// message: std::logic_error: in a worker
#include "../common.h"
#include <stdexcept>
#include <thread>
NOINLINE void fail_work()
{
	throw std::logic_error("in a worker");
}
NOINLINE void work() noexcept
{
	fail_work();
	BARRIER();
}
int main()
{
	std::thread(work).join();
	return 0;
}
