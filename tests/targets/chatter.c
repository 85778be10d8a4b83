/*
 * A few events that matter among many that do not, and then a crash.
 * Usage: chatter spread|early|many|long
 */
#include "common.h"
#include <sys/sdt.h>

#define FOUR(prefix)                    \
	DTRACE_PROBE(noise, prefix##a); \
	DTRACE_PROBE(noise, prefix##b); \
	DTRACE_PROBE(noise, prefix##c); \
	DTRACE_PROBE(noise, prefix##d)
#define SIXTEEN(prefix)  \
	FOUR(prefix##a); \
	FOUR(prefix##b); \
	FOUR(prefix##c); \
	FOUR(prefix##d)
#define IS(name) (strcmp(argv[1], name) == 0)

static void lock_often(int count)
{
	for (int i = 0; i < count; i++) {
		DTRACE_PROBE1(noise, lock, i);
		DTRACE_PROBE1(noise, unlock, i);
	}
}

int main(int argc, char **argv)
{
	for (int request = 0; request < 5; request++) {
		DTRACE_PROBE1(app, request, request);
		lock_often(IS("spread") ? 100 : 0);
	}
	lock_often(IS("early") ? 1000 : 0);
	for (int i = 0; IS("many") && i < 100; i++) {
		SIXTEEN(p);
	}
	if (IS("long"))
		DTRACE_PROBE3(app, call, argv[2], argv[3], 4711);
	*HIDE((int *)NULL) = 1;
}
