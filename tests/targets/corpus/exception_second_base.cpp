// cause: uncaught-exception
// only: glibc, since Debian has no C++ library for musl
// message: Tagged: behind another base
#include "../common.h"
#include <stdexcept>
struct Tag {
	virtual ~Tag() = default;
	long id = 7;
};
struct Tagged : Tag, std::runtime_error {
	Tagged()
	    : std::runtime_error("behind another base") // NOLINT(bugprone-throw-keyword-missing)
	{
	}
};
NOINLINE void throw_tagged()
{
	throw Tagged();
}
int main()
{
	throw_tagged();
	return 0;
}
