// cause: uncaught-exception
// only: glibc, since Debian has no C++ library for musl
// message: int: 42
#include "../common.h"
NOINLINE void throw_number()
{
	throw 42;
}
int main()
{
	throw_number();
	return 0;
}
