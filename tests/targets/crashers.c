/*
 * Makes many deaths, or many lives, quickly.
 * Usage: crashers loop COUNT [AT_ONCE]       one bug, over and over
 *        crashers threaded COUNT [AT_ONCE]  the same, with a second thread
 *        crashers bugs COUNT [FIRST]         that many different bugs, once each
 *        crashers say NAME MESSAGE ...       under that name, fails an assertion with that text
 *        crashers secret MESSAGE            is not dumpable, and fails an assertion with that text
 *        crashers spawn COUNT                forks and execs /bin/true; prints the nanoseconds
 */
#include "common.h"
#include <assert.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <time.h>

NOINLINE void looping_bug(void)
{
	*HIDE((int *)NULL) = 1;
}

NOINLINE void fail(const char *text)
{
	DTRACE_PROBE1(test, text, text);
	__assert_fail(text, "crashers.c", 1, "fail");
}

static void *rest(void *unused)
{
	for (;;)
		pause();
}

static void loop(long count, long at_once, int threaded)
{
	for (long i = 0; i < count; i++) {
		if (i >= at_once)
			wait(NULL);
		if (fork())
			continue;
		if (threaded && !pthread_create(&(pthread_t){ 0 }, NULL, rest, NULL))
			usleep(100);
		looping_bug();
	}
	while (wait(NULL) > 0)
		BARRIER();
}

/* An assertion's text is part of its signature. */
static void bugs(long count, long first)
{
	char text[32];

	for (long i = first; i < first + count; i++) {
		snprintf(text, sizeof(text), "bug_%ld", i);
		if (!fork())
			fail(text);
		wait(NULL);
	}
}

static void spawn(long count)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (long i = 0; i < count; i++) {
		if (!fork())
			_exit(execl("/bin/true", "true", NULL));
		wait(NULL);
	}
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	long other = argc > 3 ? strtol(argv[3], NULL, 10) : 1;

	if (is_mode(argc, argv, "loop") || is_mode(argc, argv, "threaded"))
		loop(count, other, is_mode(argc, argv, "threaded"));
	if (is_mode(argc, argv, "bugs"))
		bugs(count, other);
	if (is_mode(argc, argv, "spawn"))
		spawn(count);
	if (is_mode(argc, argv, "secret") && argc > 2 && !prctl(PR_SET_DUMPABLE, 0)) {
		wait_for_go();
		fail(argv[2]);
	}
	if (is_mode(argc, argv, "say") && argc > 3) {
		prctl(PR_SET_NAME, argv[2]);
		wait_for_go();
		fail(argv[3]);
	}
	return 0;
}
