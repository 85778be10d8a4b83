// cause: uncaught-exception
// only: glibc, since Debian has no C++ library for musl
// message: store::Full: the disk is full on /var
#include "../common.h"
#include <exception>
#include <string>
namespace store
{
struct Full : std::exception {
	std::string text = "the disk is full on /var";
	const char *what() const noexcept override
	{
		return text.c_str();
	}
};
NOINLINE void append()
{
	throw Full();
}
} // namespace store
int main()
{
	store::append();
	return 0;
}
