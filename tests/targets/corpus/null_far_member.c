// A member so far in that the address is not near NULL.
// cause: null-dereference
// says: offset 0x100000
#include "../common.h"
struct table {
	char slots[1 << 20];
	long count;
};
NOINLINE long table_count(const struct table *table)
{
	return table->count;
}
int main(void)
{
	return table_count(HIDE((struct table *)NULL)) == 1;
}
