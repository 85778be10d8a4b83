// cause: uncaught-exception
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
