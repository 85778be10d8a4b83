// Threads that throw through destructors and catch, without pause. Usage: throwing THREADS CPU_MS
#include <cstdlib>
#include <ctime>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "common.h"

namespace orders
{
struct Book {
	std::map<int, std::string> entries;

	NOINLINE void check(int depth)
	{
		std::vector<std::string> notes(3, std::string(40 + depth, 'x'));

		entries[depth] = notes.back();
		if (!depth)
			throw std::runtime_error("refused: " + notes.front());
		check(depth - 1);
		BARRIER();
	}
};

NOINLINE void serve(long ms)
{
	timespec used = {};
	Book book;

	for (int i = 0; used.tv_sec * 1000 + used.tv_nsec / 1000000 < ms; i++) {
		try {
			book.check(i % 8);
		} catch (const std::exception &) {
			book.entries.clear();
		}
		if (i % 100 == 0)
			clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	}
}
} // namespace orders

int main(int argc, char **argv)
{
	std::vector<std::thread> threads(std::strtol(argv[1], nullptr, 10));

	for (auto &thread : threads)
		thread = std::thread(orders::serve, std::strtol(argv[2], nullptr, 10));
	for (auto &thread : threads)
		thread.join();
}
