/* A server that stays in its inner loop, so that its outer frames go untouched, until it is told.
 */
#include "common.h"

#include <poll.h>

static NOINLINE void *idle_worker(void *unused)
{
	for (;;)
		pause();
}

static NOINLINE void event_loop(void)
{
	puts("waiting");
	fflush(stdout);
	while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0))
		for (int i = 0; i < 1000000; i++)
			BARRIER();
	*HIDE((int *)0) = 1;
}

static NOINLINE void serve(void)
{
	char buffer[3 * PAGE];

	memset(HIDE(&buffer[0]), 1, sizeof(buffer));
	event_loop();
	BARRIER();
}

int main(void)
{
	pthread_t worker;

	pthread_create(&worker, NULL, idle_worker, NULL);
	serve();
	return 0;
}
