// cause: null-dereference
// only: glibc, since Debian has no C++ library for musl
// variable: this
// says: this->size
#include "../common.h"
struct Queue {
	long head, size;
	NOINLINE long length() const
	{
		return size;
	}
};
int main()
{
	return HIDE((Queue *)nullptr)->length() == 1;
}
