/* A library for plugin_host. With -DSECOND, another build with its functions in other places. */
#include "common.h"
#include <sys/sdt.h>

#ifdef SECOND
long second_build_filler(long rounds)
{
	long sum = 0;
	while (rounds--)
		sum ^= random() * rounds + getpid();
	return sum;
}
#define plugin_fault second_build_fault
#endif

long plugin_tick(const char *text)
{
	DTRACE_PROBE1(plugin, tick, text);
	return HIDE(strtol(text, NULL, 10)) + 1;
}
static NOINLINE int plugin_fault(const int *value)
{
	return *value + 1;
}
int plugin_crash(const int *value)
{
	return HIDE(plugin_fault(value)) + 1;
}
int plugin_call(int (*callback)(void))
{
	volatile char room[200];
	room[0] = 1;
	return HIDE(callback()) + room[0];
}
