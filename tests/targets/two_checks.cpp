// Two checks behind one logger, and two faults. LOGGER names its namespace; FILLER moves the code.
#include "common.h"

static volatile int counter;

#ifdef FILLER
extern "C" NOINLINE int filler(int n)
{
	for (int i = 0; i < n; i++)
		printf("a text that moves the others %d\n", counter++ * i);
	return n;
}
#endif

namespace LOGGER
{
struct LogMessage {
	NOINLINE static void Fail()
	{
		if (!counter)
			abort();
	}
	NOINLINE void Send()
	{
		Fail();
		counter++;
	}
	NOINLINE void Flush()
	{
		Send();
		counter++;
	}
	NOINLINE ~LogMessage()
	{
		Flush();
		counter++;
	}
};
} // namespace LOGGER

NOINLINE void bill()
{
	LOGGER::LogMessage(); // NOLINT(bugprone-unused-raii)
	counter += 2;
}

NOINLINE void ship()
{
	LOGGER::LogMessage(); // NOLINT(bugprone-unused-raii)
	counter *= 3;
}

static inline __attribute__((always_inline)) int field(const int *record, int index)
{
	return *(const volatile int *)&record[index];
}

NOINLINE void weigh(const int *record)
{
	counter = field(record, 1);
}

NOINLINE void price(const int *record)
{
	counter = field(record, 2);
}

/* A tail call, which only debug info shows. */
NOINLINE void pack(const int *record)
{
	weigh(record);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "bill"))
		bill();
	if (!strcmp(argv[1], "ship"))
		ship();
	if (!strcmp(argv[1], "weigh"))
		pack(HIDE((int *)NULL));
	if (!strcmp(argv[1], "price"))
		price(HIDE((int *)NULL));
	return counter;
}
