// The call never happens: reading its target faults.
// cause: null-dereference
#include "../common.h"
struct operations {
	int (*open)(void), (*close)(void);
};
NOINLINE int close_through(const struct operations *ops)
{
	return ops->close() + 1;
}
int main(void)
{
	return close_through(HIDE((struct operations *)NULL)) == 1;
}
