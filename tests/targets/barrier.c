/*
 * A worker's handler is slow to recover, as a collector's write barrier can be, and meanwhile the
 * main thread ends the process for its own reasons. Usage: barrier exit|assert EARLIER_RECOVERIES
 */
#include "common.h"
#include <assert.h>

static char *guarded;
static volatile long faults, recoveries;

static void on_fault(int number)
{
	if (faults++ == recoveries)
		pause();
	mprotect(guarded, PAGE, PROT_READ | PROT_WRITE); // NOLINT(bugprone-signal-handler)
}

static void *mutate(void *unused)
{
	while (mprotect(guarded, PAGE, PROT_NONE) == 0)
		*(volatile char *)guarded = 1;
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	recoveries = strtol(argv[2], NULL, 10);
	guarded = map_pages(1, PROT_NONE);
	signal(SIGSEGV, on_fault);
	pthread_create(&thread, NULL, mutate, NULL);
	wait_for_paused_threads(1);
	assert(is_mode(argc, argv, "exit"));
	return 1;
}
