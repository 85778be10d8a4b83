// cause: uncaught-exception
// only: glibc, since Debian has no C++ library for musl
// message: std::bad_alloc: std::bad_alloc
#include "../common.h"
#include <new>
NOINLINE char *allocate_all()
{
	return HIDE(new char[HIDE(1UL << 62)]);
}
int main()
{
	return allocate_all() == nullptr;
}
