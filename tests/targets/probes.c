/*
 * Fires probes as the steps in its arguments say.
 * Usage: probes [wait | fire=N | hot=N | threads=N | hop=N | fork | semaphore | crash | ...]...
 */
#define _SDT_HAS_SEMAPHORES 1 // NOLINT(bugprone-reserved-identifier)
#include "common.h"
#include <sched.h>
#include <sys/sdt.h>

#define SEMAPHORE(name) \
	__attribute__((section(".probes"), used)) volatile unsigned short test_##name##_semaphore
SEMAPHORE(count);
SEMAPHORE(hot);
SEMAPHORE(guarded);
SEMAPHORE(text);
SEMAPHORE(twice);
SEMAPHORE(costly);

static char **steps;
static long next_number;

NOINLINE void fire(long count)
{
	for (long i = 0; i < count; i++)
		DTRACE_PROBE1(test, count, __atomic_fetch_add(&next_number, 1, __ATOMIC_RELAXED));
}
static void *fire_in_thread(void *count)
{
	fire((long)count);
	return NULL;
}
NOINLINE void site_one(void)
{
	DTRACE_PROBE1(test, twice, 1);
}
NOINLINE void site_two(void)
{
	DTRACE_PROBE1(test, twice, 2);
}
NOINLINE size_t describe(const char *name)
{
	return HIDE(strlen(name)) + 1;
}

NOINLINE void prepare_costly(const char *name, int *after)
{
	if (__builtin_expect(test_costly_semaphore, 0))
		DTRACE_PROBE1(test, costly, describe(name));
	*after = 1;
}

/* Fires the hot probe all the while, and the counting one too seldom for the governor to mind. */
static void fire_hot(long count)
{
	for (long i = 0; i < count; i++) {
		DTRACE_PROBE(test, hot);
		if (i % 1000 == 0 && i < 1500 * 1000)
			fire(1);
	}
}

static void hop(long count)
{
	cpu_set_t allowed, one;
	int cpu = 0;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (long i = 0; i < count; i++) {
		do
			cpu = (cpu + 1) % CPU_SETSIZE;
		while (!CPU_ISSET(cpu, &allowed));
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		sched_setaffinity(0, sizeof(one), &one);
		fire(1);
	}
}

static void fire_from_threads(long count)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, fire_in_thread,
			       (void *)count); // NOLINT(performance-no-int-to-ptr)
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

static void *run_steps(void *unused);

/* Goes on with the steps in a new thread, and leaves this one to end or to idle. */
static void move_to_thread(int leave)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run_steps, NULL);
	if (leave)
		pthread_exit(NULL);
	for (;;)
		pause();
}

static void run_step(char *step)
{
	const char *value = strchrnul(step, '=') + !!strchr(step, '=');
	long number = strtol(value, NULL, 0);
	int status = 0;

#define IS(name) (strncmp(step, name, strlen(name)) == 0)
	if (IS("wait"))
		wait_for_go();
	else if (IS("fire"))
		fire(number);
	else if (IS("hot"))
		fire_hot(number);
	else if (IS("hop"))
		hop(number);
	else if (IS("threads"))
		fire_from_threads(number);
	else if (IS("text"))
		DTRACE_PROBE1(test, text, value);
	else if (IS("name"))
		pthread_setname_np(pthread_self(), value);
	else if (IS("site"))
		number == 1 ? site_one() : site_two();
	else if (IS("semaphore"))
		printf("%d\n", test_guarded_semaphore);
	else if (IS("guarded") && test_guarded_semaphore)
		DTRACE_PROBE(test, guarded);
	else if (IS("costly"))
		prepare_costly(number ? "name" : NULL, number ? NULL : &status);
	else if (IS("fork") && fork())
		exit(wait(&status) > 0 ? WEXITSTATUS(status) : 1);
	else if (IS("leave") || IS("thread"))
		move_to_thread(IS("leave"));
	else if (IS("exec"))
		execv("/proc/self/exe", steps - 1);
	else if (IS("crash"))
		*HIDE((int *)NULL) = 1;
}

static void *run_steps(void *unused)
{
	while (*steps)
		run_step(*steps++);
	exit(0);
}

int main(int argc, char **argv)
{
	steps = argv + 1;
	run_steps(NULL);
}
