/*
 * For each line of input, "STEP N", it takes one of the steps below that many times, and prints the
 * nanoseconds that each took.
 */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <time.h>

static sigjmp_buf recovery;
static int *volatile nowhere;

static void recover(int number)
{
	siglongjmp(recovery, 1);
}

__attribute__((noinline)) static void probe(long number)
{
	DTRACE_PROBE2(bench, hit, number, -number);
}

static void fault(long number)
{
	if (!sigsetjmp(recovery, 0))
		*nowhere = 1;
}

/* Neighbours differ, or the kernel would merge them. */
static void map(long number)
{
	if (mmap(NULL, 1, number % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
	    MAP_FAILED)
		exit(1);
}

static void crash(long number)
{
	abort();
}

static void (*const steps[])(long) = { ['p'] = probe, ['f'] = fault, ['m'] = map, ['c'] = crash };

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(void)
{
	struct sigaction action = { .sa_handler = recover, .sa_flags = SA_NODEFER };
	char line[64];

	sigaction(SIGSEGV, &action, NULL);
	setlinebuf(stdout);
	puts("waiting");
	while (fgets(line, sizeof(line), stdin)) {
		void (*step)(long) = steps[(unsigned char)line[0]];
		long count = strtol(line + strcspn(line, " "), NULL, 10);
		double start = now();

		for (long i = 0; i < count; i++)
			step(i);
		printf("%f\n", (now() - start) / (double)count);
	}
	return 0;
}
