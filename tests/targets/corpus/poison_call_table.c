// cause: poisoned-pointer
// address: 0xe5e5e5e5e5e5e5e5
// says: Call through
#include "../common.h"
struct operations {
	int (*open)(void), (*close)(void);
};
NOINLINE int call_poisoned(const struct operations *ops)
{
	return ops->close() + 1;
}
int main(void)
{
	struct operations ops;
	memset(&ops, HIDE(0xe5), sizeof(ops));
	return call_poisoned(&ops) == 1;
}
