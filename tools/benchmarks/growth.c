/*
 * Makes N of something, waits for a line, and then gives a tracer that much to do.
 * Usage: growth threads|mappings|processes|crashes|keys|OTHER N
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#define IS(name) (strcmp(argv[1], name) == 0)

static void *idle(void *unused)
{
	return pause() ? NULL : unused;
}

int main(int argc, char **argv)
{
	long count = strtol(argv[2], NULL, 10);
	pthread_t thread;

	for (long i = 0; i < count; i++) {
		if (IS("threads") && pthread_create(&thread, NULL, idle, NULL))
			return 1;
		if (IS("mappings") && mmap(NULL, 1, i % 2 ? PROT_READ : PROT_NONE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
			return 1;
		if (IS("processes") && !fork())
			return getchar() != EOF;
	}
	puts("waiting");
	fflush(stdout);
	getchar();
	for (long i = 0; IS("keys") && i < count; i++)
		DTRACE_PROBE1(bench, key, i);
	for (long i = 1; IS("crashes") && i < count; i++) {
		if (!fork())
			abort();
		wait(NULL);
	}
	while (wait(NULL) > 0)
		continue;
	abort();
}
