/*
 * Makes crashes that differ only in what their stacks do not show.
 * Usage: storm together|in-turn COUNT
 * Child n is named after flavours[n % 6], and dies in that way.
 */
#include <cassert>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const flavours[] = { "range", "logic", "left", "right", "wild", "text" };

__attribute__((noinline)) static void throw_one(const std::exception_ptr &error)
{
	std::rethrow_exception(error);
}

__attribute__((noinline)) static void check(const char *text)
{
	__assert_fail(text, "storm.cpp", 1, "check");
}

__attribute__((noinline)) static void store_at(uintptr_t address)
{
	*reinterpret_cast<volatile int *>(address) = 1;
}

static void die(long flavour)
{
	const std::exception_ptr errors[] = { std::make_exception_ptr(std::range_error("x")),
					      std::make_exception_ptr(std::logic_error("x")) };
	uintptr_t address = 0x123456789000;

	if (flavour == 5)
		memcpy(&address, "some tex", sizeof(address));
	if (flavour < 2)
		throw_one(errors[flavour]);
	if (flavour < 4)
		check(flavours[flavour]);
	store_at(address);
}

int main(int argc, char **argv)
{
	bool together = argc > 2 && !strcmp(argv[1], "together");
	int ready[2], go[2];
	char byte;

	if (argc < 3 || pipe(ready) || pipe(go))
		return 2;
	for (long n = 0; n < strtol(argv[2], nullptr, 10); n++) {
		if (fork()) {
			if (!together)
				wait(nullptr);
			continue;
		}
		prctl(PR_SET_NAME, flavours[n % 6]);
		close(go[1]);
		close(ready[1]);
		if (!together || !read(go[0], &byte, 1))
			die(n % 6);
		_exit(1);
	}
	close(ready[1]);
	if (!read(ready[0], &byte, 1))
		close(go[1]);
	while (wait(nullptr) > 0)
		continue;
}
