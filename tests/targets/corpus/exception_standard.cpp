// cause: uncaught-exception
// only: glibc, since Debian has no C++ library for musl
// message: std::runtime_error: no route to 10.0.0.7
// says: connect_to()
#include "../common.h"
#include <stdexcept>
#include <string>
NOINLINE void connect_to(const std::string &host)
{
	throw std::runtime_error("no route to " + host);
}
int main()
{
	connect_to("10.0.0.7");
	return 0;
}
