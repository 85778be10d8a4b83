/* Hits that D's shortcuts could mistake for one another. The argument says which kind. */
#include <alloca.h>
#include <pthread.h>
#include <string.h>
#include <sys/sdt.h>

#define NOINLINE __attribute__((noipa))
#define THREADS 1500

static pthread_barrier_t all_set;
static volatile int sink;

static void *set_and_get(void *number)
{
	DTRACE_PROBE1(alike, set, number);
	pthread_barrier_wait(&all_set);
	DTRACE_PROBE1(alike, get, number);
	DTRACE_PROBE1(alike, get, 0);
	return NULL;
}

static void threads(void)
{
	pthread_t all[THREADS];
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 18);
	pthread_barrier_init(&all_set, NULL, THREADS);
	for (long i = 0; i < THREADS; i++)
		pthread_create(&all[i], &small, set_and_get, (void *)(i + 1));
	for (long i = 0; i < THREADS; i++)
		pthread_join(all[i], NULL);
}

/* Each has its number as a constant, which only the table of sites holds. */
static NOINLINE void sites(void)
{
#define SITE(number) DTRACE_PROBE1(alike, site, number);
#define FOUR(n) SITE(n) SITE(n + 1) SITE(n + 2) SITE(n + 3)
#define SIXTEEN(n) FOUR(n) FOUR(n + 4) FOUR(n + 8) FOUR(n + 12)
#define SIXTY_FOUR(n) SIXTEEN(n) SIXTEEN(n + 16) SIXTEEN(n + 32) SIXTEEN(n + 48)
#define MANY(n) SIXTY_FOUR(n) SIXTY_FOUR(n + 64) SIXTY_FOUR(n + 128) SIXTY_FOUR(n + 192)
	MANY(0) MANY(256) MANY(512) MANY(768) MANY(1024)
}

static NOINLINE void leaf(const char *caller)
{
	DTRACE_PROBE1(alike, leaf, caller);
}

/* However deep it is called, it calls with the same stack pointer. */
static NOINLINE void level(const char *caller, char *bottom)
{
	char *volatile room = alloca((char *)__builtin_frame_address(0) - bottom);

	leaf(caller);
	sink = !room;
}

#define CALLER(name, size)                      \
	static NOINLINE void name(char *bottom) \
	{                                       \
		volatile int room[size];        \
                                                \
		room[0] = 0;                    \
		level(#name, bottom);           \
		sink = room[0];                 \
	}

CALLER(first, 16)
CALLER(second, 16)
CALLER(deep, 64)

/* After deep(), the others leave its frames intact in the room that they take. */
static NOINLINE void stacks(void)
{
	static void (*volatile const callers[])(char *) = { deep, first, second };

	for (volatile int i = 0; i < 300; i++)
		callers[i % 3]((char *)__builtin_frame_address(0) - 1024);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "threads"))
		threads();
	else if (!strcmp(argv[1], "sites"))
		sites(), sites();
	else
		stacks();
	return 0;
}
