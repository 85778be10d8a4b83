/* The C half of foreign.go, with the same numbers for `how`. */
#include <stdlib.h>
#include <time.h>

enum {
	FAULT_IN_C,
	ABORT_IN_C = 2,
	SPIN_IN_C
};

void visit(int depth, int how);

static volatile int *volatile nowhere;
static volatile int counter;

__attribute__((noinline)) static void innermost(int how)
{
	if (how == FAULT_IN_C)
		*nowhere = 1;
	if (how == ABORT_IN_C)
		abort();
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC * 2 / 5;)
		for (int i = 0; i < 100000; i++)
			counter++;
}

void relay(int depth, int how)
{
	if (depth)
		visit(depth, how);
	else
		innermost(how);
	counter++;
}
