// cause: text-as-pointer
// text: callback
#include "../common.h"
NOINLINE int call_text(int (*function)(void))
{
	return function() + 1;
}
int main(void)
{
	int (*function)(void);
	memcpy(&function, HIDE("callback"), sizeof(function));
	return call_text(function) == 1;
}
