// cause: uncaught-exception
// only: glibc, since Debian has no C++ library for musl
// message: std::invalid_argument: kept for later
#include "../common.h"
#include <stdexcept>
NOINLINE void rethrow_kept(const std::exception_ptr &kept)
{
	std::rethrow_exception(kept);
}
int main()
{
	rethrow_kept(std::make_exception_ptr(std::invalid_argument("kept for later")));
	return 0;
}
