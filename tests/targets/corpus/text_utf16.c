// cause: text-as-pointer
// text: user
// says: UTF-16
#include "../common.h"
NOINLINE int read_wide(const int *value)
{
	return *value;
}
int main(void)
{
	int *value;
	memcpy(&value, u"user", sizeof(value));
	return read_wide(HIDE(value)) == 1;
}
