/* A variable of each kind that a report shows. */
#include "common.h"
#include <stdbool.h>

enum mode {
	REPLACE,
	APPEND
};

NOINLINE int store(const char *name, short offset, enum mode mode, int *target)
{
	double ratio = 0.25;
	bool is_last = mode == APPEND;

	*target = name[0] + offset + (int)ratio + is_last;
	return 0;
}

int main(int argc, char **argv)
{
	return HIDE(store("tab\there", -3, APPEND, HIDE((int *)NULL)));
}
