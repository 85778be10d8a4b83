/*
 * Uses CPU time in known places, for profiles and counts.
 * Usage: busy [wait] MODE AMOUNT [ARG]...    AMOUNT is in ms of CPU time, unless the mode says not.
 * With -DPLUGIN=name, it is a library that has plugin_run() and that function.
 */
#include "common.h"
#include <dlfcn.h>
#include <sys/prctl.h>
#include <time.h>

static long amount;
static char **arguments;

static NOINLINE long clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static long after_using(long ms)
{
	return clock_us(CLOCK_THREAD_CPUTIME_ID) + ms * 1000;
}

static int is_before(long end)
{
	return clock_us(CLOCK_THREAD_CPUTIME_ID) < end;
}

static NOINLINE void churn(long steps)
{
	for (uint64_t state = 1; steps--;)
		state = HIDE(state * 6364136223846793005UL + 1);
}

/* Defines a function that uses that much CPU time, and stays on the stack meanwhile. */
#define SPINNER(name)                                             \
	NOINLINE void name(long ms)                               \
	{                                                         \
		for (long end = after_using(ms); is_before(end);) \
			churn(300000);                            \
	}

#ifdef PLUGIN
static SPINNER(PLUGIN);

void plugin_run(long ms)
{
	PLUGIN(ms);
	BARRIER();
}
#else
SPINNER(spin)
SPINNER(before_exec)
SPINNER(in_child)
SPINNER(in_handler)
SPINNER(in_worker)

NOINLINE void three_quarters(long steps)
{
	churn(3 * steps);
	BARRIER();
}

static inline __attribute__((always_inline)) void inlined_quarter(long steps)
{
	churn(steps);
	BARRIER();
}

NOINLINE void one_quarter(long steps)
{
	inlined_quarter(steps);
}

/* The rounds differ in length, so that they cannot keep step with the samples. */
NOINLINE void split(void)
{
	for (long end = after_using(amount); is_before(end);) {
		long steps = 200000 + random() % 200000;

		three_quarters(steps);
		one_quarter(steps);
	}
}

#define BEHIND_FRAME(name, size)          \
	NOINLINE void name(void)          \
	{                                 \
		volatile char room[size]; \
		room[HIDE(0)] = 1;        \
		split();                  \
		room[HIDE(0)] = 2;        \
	}

BEHIND_FRAME(big, 16 << 10)
BEHIND_FRAME(huge, 1 << 20)

/* A fixed amount of work, in millions of steps, on a 16 KiB stack. Prints its microseconds. */
NOINLINE void work(void)
{
	volatile char room[16 << 10] = {};
	long start = clock_us(CLOCK_MONOTONIC) + room[HIDE(0)];

	churn(amount * 1000000);
	printf("%ld\n", clock_us(CLOCK_MONOTONIC) - start);
}

NOINLINE void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		spin(amount);
	BARRIER();
}

NOINLINE void deep(void)
{
	recurse((int)strtol(arguments[0], NULL, 10));
}

NOINLINE void read_clock(void)
{
	for (long end = after_using(amount); is_before(end);)
		for (int i = 0; i < 10000; i++)
			clock_us(CLOCK_MONOTONIC);
}

NOINLINE void read_zeroes(void)
{
	static char buffer[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	for (long end = after_using(amount); is_before(end);)
		HIDE(read(fd, buffer, sizeof(buffer)));
}

static void on_signal(int signal)
{
	in_handler(amount);
	BARRIER();
}

NOINLINE void take_signal(void)
{
	signal(SIGUSR1, on_signal);
	HIDE(raise(SIGUSR1));
}

static pthread_barrier_t gate;

static void *worker(void *name)
{
	prctl(PR_SET_NAME, name);
	pthread_barrier_wait(&gate);
	pthread_barrier_wait(&gate);
	in_worker(amount);
	return NULL;
}

/* Two threads from before it waits, and one from after. The main one only ends. */
NOINLINE void threads(void)
{
	pthread_t thread;

	pthread_barrier_init(&gate, NULL, 3);
	pthread_create(&thread, NULL, worker, "early-1");
	pthread_create(&thread, NULL, worker, "early-2");
	pthread_barrier_wait(&gate);
	wait_for_go();
	pthread_barrier_wait(&gate);
	pthread_join(thread, NULL);
	pthread_barrier_init(&gate, NULL, 1);
	pthread_create(&thread, NULL, worker, "late");
	pthread_exit(NULL);
}

/* A child from before it waits, which outlives it. */
NOINLINE void orphan(void)
{
	int ends[2];
	char byte;

	if (!pipe(ends) && fork())
		return wait_for_go();
	close(ends[1]);
	if (!read(ends[0], &byte, 1))
		in_child(amount);
}

/* A child, and then the program in its arguments. */
NOINLINE void family(void)
{
	if (!fork()) {
		in_child(amount);
		_exit(0);
	}
	wait(NULL);
	before_exec(amount);
	execv(arguments[0], arguments);
}

/* Loads, deletes, runs and unloads each library, and prints where it was. */
NOINLINE void plugins(void)
{
	for (char **path = arguments; *path; path++) {
		void *library = dlopen(*path, RTLD_NOW);
		void (*run)(long) = dlsym(library, "plugin_run");

		unlink(*path);
		printf("%p\n", run);
		run(amount);
		dlclose(library);
	}
}

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char loop[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
				      0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

/* The argument says how its code comes to be: mapped, protected, moved or crowded. */
NOINLINE void jit(void)
{
	int later = strcmp(arguments[0], "protected") == 0;
	char *code, path[64];
	FILE *map;

	/* Mappings are made downwards, so these come before the code in a search. */
	for (long i = 0; strcmp(arguments[0], "crowded") == 0 && i < 4000; i++)
		HIDE(mmap((char *)0x10000000 + 2 * i * PAGE, PAGE, PROT_READ,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
	code = map_pages(1, PROT_READ | PROT_WRITE | (later ? 0 : PROT_EXEC));
	memcpy(code, loop, sizeof(loop));
	if (later)
		mprotect(code, PAGE, PROT_READ | PROT_EXEC);
	if (strcmp(arguments[0], "moved") == 0)
		code = mremap(code, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, (char *)0x10000000);
	for (long end = after_using(amount); is_before(end);)
		((void (*)(long))code)(1000000);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	fprintf(map, "%lx %zx Script::loop\n", (uintptr_t)code, sizeof(loop));
	fclose(map);
}

/* That many page faults, and as many sleeps. */
NOINLINE void events(void)
{
	char *pages = map_pages(amount, PROT_READ | PROT_WRITE);

	madvise(pages, amount * PAGE, MADV_NOHUGEPAGE);
	for (long i = 0; i < amount; i++) {
		pages[i * PAGE] = 1;
		usleep(100);
	}
}

NOINLINE void named(void)
{
	prctl(PR_SET_NAME, arguments[0]);
	spin(amount);
	BARRIER();
}

int main(int argc, char **argv)
{
#define MODE(name)          \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		MODE(split),	  MODE(big),	     MODE(huge),	MODE(work),    MODE(deep),
		MODE(read_clock), MODE(read_zeroes), MODE(take_signal), MODE(threads), MODE(orphan),
		MODE(family),	  MODE(plugins),     MODE(jit),		MODE(events),  MODE(named),
	};
	int waits = is_mode(argc, argv, "wait");

	if (waits)
		wait_for_go();
	argv += waits;
	amount = strtol(argv[2], NULL, 10);
	arguments = argv + 3;
	for (size_t i = 0; i < sizeof(modes) / sizeof(modes[0]); i++)
		if (strcmp(argv[1], modes[i].name) == 0)
			modes[i].run();
	if (waits)
		wait_for_go();
	return 0;
}
#endif
