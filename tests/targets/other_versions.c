/* PostgreSQL's probes, with the arguments that the release in VERSION gives them. */
#include <sys/sdt.h>

int main(void)
{
#if VERSION == 9
	DTRACE_PROBE3(postgresql, lwlock__acquire, "main", 7, 1);
	DTRACE_PROBE2(postgresql, lwlock__release, "main", 7);
#elif VERSION == 15
	DTRACE_PROBE2(postgresql, lwlock__acquire, "main", 1);
	DTRACE_PROBE7(postgresql, buffer__read__start, 0, 1, 2, 3, 4, -1, 0);
	DTRACE_PROBE8(postgresql, buffer__read__done, 0, 1, 2, 3, 4, -1, 0, 1);
#elif VERSION == 17
	DTRACE_PROBE6(postgresql, buffer__read__start, 0, 1, 2, 3, 4, -1);
	DTRACE_PROBE7(postgresql, buffer__read__done, 0, 1, 2, 3, 4, -1, 1);
	DTRACE_PROBE7(postgresql, buffer__extend__done, 0, 2, 3, 4, -1, 8, 100);
#else
	DTRACE_PROBE3(postgresql, buffer__read__done, 1, 2, 3);
#endif
	/* All that Python 3.12 has left is probes like this one. */
	DTRACE_PROBE1(python, gc__start, 0);
	return 0;
}
