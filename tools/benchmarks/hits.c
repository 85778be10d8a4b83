/*
 * For each line of input, "STEP N", it takes one of the steps below that many times, and prints the
 * nanoseconds that each took. "STEP N SLICES" does so SLICES times over, and prints the least.
 */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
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

static void timed(long number)
{
	if (number % 2)
		DTRACE_PROBE(bench, end);
	else
		DTRACE_PROBE(bench, begin);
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

static void resident(long number)
{
	if (mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		 -1, 0) == MAP_FAILED)
		exit(1);
}

static int fault_fatally(void *unused)
{
	signal(SIGSEGV, SIG_DFL);
	return *nowhere = 1;
}

/* A process that shares our memory. */
static void die(long number)
{
	static char stack[1 << 16];

	waitpid(clone(fault_fatally, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL), NULL, 0);
}

static void (*const steps[])(long) = {
	['p'] = probe,	  ['f'] = fault, ['m'] = map,	['c'] = crash,
	['r'] = resident, ['d'] = die,	 ['t'] = timed,
};

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double time_each(void (*step)(long), long count)
{
	double start = now();

	for (long i = 0; i < count; i++)
		step(i);
	return (now() - start) / (double)count;
}

int main(void)
{
	struct sigaction action = { .sa_handler = recover, .sa_flags = SA_NODEFER };
	char line[64], *rest;

	sigaction(SIGSEGV, &action, NULL);
	setlinebuf(stdout);
	puts("waiting");
	while (fgets(line, sizeof(line), stdin)) {
		void (*step)(long) = steps[(unsigned char)line[0]];
		long count = strtol(line + strcspn(line, " "), &rest, 10);
		double least = time_each(step, count);

		for (long slices = strtol(rest, NULL, 10); slices > 1; slices--) {
			double each = time_each(step, count);

			least = each < least ? each : least;
		}
		printf("%f\n", least);
	}
	return 0;
}
