// Only where the part of operator new that throws has a name is it known to be out of memory.
// cause: uncaught-exception
// cause on aarch64: out-of-memory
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
