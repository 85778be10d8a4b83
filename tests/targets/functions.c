/*
 * Calls of known kinds and numbers, for D's providers.
 * Usage: functions [wait | calls=N | recurse=N | writes=N | spin=MS | nap=MS | signal | ...]...
 */
#include "common.h"
#include <sys/sdt.h>
#include <time.h>

NOINLINE long many(long a, long b, long c, long d, long e, long f, long g, long h)
{
	return a + b + c + d + e + f + g + h;
}

NOINLINE long leaf(long n)
{
	if (HIDE(n) & 1)
		return HIDE(-n);
	BARRIER();
	return 2 * n;
}

NOINLINE long tail(long n)
{
	return leaf(n + 1);
}

NOINLINE long outer(long n)
{
	return tail(n) + many(1, 2, 3, 4, 5, 6, 7, -8);
}

NOINLINE long recurse(long depth)
{
	return depth ? HIDE(recurse(depth - 1)) + 1 : 0;
}

static long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

NOINLINE void spin(long ms)
{
	for (long end = cpu_ms() + ms; cpu_ms() < end;)
		for (int i = 0; i < 100000; i++)
			BARRIER();
}

NOINLINE void nap(long ms)
{
	usleep(ms * 1000);
	BARRIER();
}

static void on_signal(int number)
{
}

static void *do_nothing(void *unused)
{
	return NULL;
}

static void start_children(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, do_nothing, NULL);
	pthread_join(thread, NULL);
	if (!fork()) {
		char missing[] = "/no/such/program";

		execl(missing, "none", NULL);
		execl(strdup("/bin/sh"), "sh", "-c", "kill -KILL $$", NULL);
	}
	wait(NULL);
}

/* The text is on a page of a file that nothing has read. */
static void pass_cold_text(void)
{
	int fd = memfd_create("text", 0);
	const char *text;

	write(fd, "cold text", 10);
	text = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
	DTRACE_PROBE2(sample, cold__text, text, (short)-2);
}

static void run_step(const char *step, long number)
{
#define IS(name) (strncmp(step, name, strlen(name)) == 0)
	if (IS("wait"))
		wait_for_go();
	for (long i = 0; IS("calls") && i < number; i++)
		outer(i);
	if (IS("recurse"))
		recurse(number);
	for (long i = 0; IS("writes") && i < number; i++)
		pwrite(-1, "some\033[2Jtext", 12, i);
	if (IS("spin"))
		spin(number);
	if (IS("nap"))
		nap(number);
	if (IS("signal") && signal(SIGUSR1, on_signal) != SIG_ERR)
		kill(getpid(), SIGUSR1);
	if (IS("child"))
		start_children();
	if (IS("cold"))
		pass_cold_text();
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		run_step(argv[i],
			 strtol(strchrnul(argv[i], '=') + !!strchr(argv[i], '='), NULL, 0));
	return 0;
}
