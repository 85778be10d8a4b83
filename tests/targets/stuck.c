/*
 * Gets stuck in the way that its argument names, after saying "waiting". Threads meet by spinning,
 * so once all are asleep they are where they will stay.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

struct account {
	long balance;
	pthread_mutex_t lock;
};

pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER, second_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER, index_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
struct account accounts[3], *opened[2];
sem_t tickets;
static atomic_int arrived;
static volatile long progress; /* a store after a call keeps it from being a tail call */
static const char *argument;

static void meet(int count)
{
	for (arrived++; arrived < count;)
		sched_yield();
}

static pthread_t spawn(void *(*function)(void *), long number)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	if (pthread_create(&thread, &small, function, (void *)number))
		abort();
	return thread;
}

APART void *forward(void *unused)
{
	pthread_setname_np(pthread_self(), "forward");
	pthread_mutex_lock(&first_lock);
	meet(2);
	progress = pthread_mutex_lock(&second_lock); /* FORWARD */
	return NULL;
}

APART void *backward(void *timed)
{
	struct timespec later = { time(NULL) + 3600 };

	pthread_setname_np(pthread_self(), "backward");
	pthread_mutex_lock(&second_lock);
	meet(2);
	progress = timed ? pthread_mutex_timedlock(&first_lock, &later)
			 : pthread_mutex_lock(&first_lock);
	return NULL;
}

static void mutexes(void)
{
	pthread_mutexattr_t kind;

	pthread_mutexattr_init(&kind);
	if (!strcmp(argument, "recursive"))
		pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
	if (!strcmp(argument, "robust"))
		pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&first_lock, &kind);
	if (!strcmp(argument, "inherit"))
		pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&second_lock, &kind);
	spawn(backward, !strcmp(argument, "timed"));
	pthread_join(spawn(forward, 0), NULL);
}

APART void transfer(struct account *from, struct account *to, int threads)
{
	pthread_mutex_lock(&from->lock);
	meet(threads);
	pthread_mutex_lock(&to->lock);
	to->balance += from->balance;
}

static void *ring_member(void *number)
{
	transfer(&accounts[(long)number], &accounts[((long)number + 1) % 3], 3);
	return NULL;
}

static void ring(void)
{
	for (long i = 0; i < 3; i++)
		spawn(ring_member, i);
}

static void *heap_member(void *number)
{
	transfer(opened[(long)number], opened[!number], 2);
	return NULL;
}

/* With "secret", the locks are in memory that is not to be dumped. */
static void heap(void)
{
	opened[0] = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	opened[1] = opened[0] + 1;
	opened[0]->balance = opened[1]->balance = 0x2154455243455321; /* !SECRET! */
	if (!strcmp(argument, "secret"))
		madvise(opened[0], 4096, MADV_DONTDUMP);
	spawn(heap_member, 0);
	spawn(heap_member, 1);
}

APART void *reindex(void *unused)
{
	pthread_rwlock_wrlock(&index_lock);
	meet(2);
	progress = pthread_rwlock_rdlock(&table_lock);
	return NULL;
}

static void rwlocks(void)
{
	spawn(reindex, 0);
	pthread_rwlock_wrlock(&table_lock);
	meet(2);
	pthread_rwlock_wrlock(&index_lock);
}

APART void *take_first(void *unused)
{
	progress = pthread_mutex_lock(&first_lock);
	return NULL;
}

static void join(void)
{
	pthread_mutex_lock(&first_lock);
	pthread_join(spawn(take_first, 0), NULL);
}

static void *lock_stream(void *unused)
{
	flockfile(stderr);
	meet(2);
	return take_first(NULL);
}

static void stream(void)
{
	pthread_mutex_lock(&first_lock);
	spawn(lock_stream, 0);
	meet(2);
	flockfile(stderr);
}

static void itself(void)
{
	take_first(NULL);
	take_first(NULL);
}

static void abandoned(void)
{
	pthread_join(spawn(take_first, 0), NULL);
	take_first(NULL);
}

/* The owner sleeps, and that many threads wait behind it. */
static void crowd(void)
{
	pthread_mutex_lock(&first_lock);
	for (long i = strtol(argument, NULL, 10); i > 0; i--)
		spawn(take_first, 0);
	sleep(3600);
}

static void leaderless(void)
{
	pthread_mutex_lock(&first_lock);
	spawn(take_first, 0);
	pthread_exit(NULL);
}

APART void *await_work(void *unused)
{
	pthread_mutex_lock(&second_lock);
	progress = pthread_cond_wait(&has_work, &second_lock);
	return NULL;
}

static void *await_ticket(void *unused)
{
	progress = sem_wait(&tickets);
	return NULL;
}

static void idle(void)
{
	sem_init(&tickets, 0, 0);
	spawn(await_work, 0);
	spawn(await_ticket, 0);
}

static void *contend(void *unused)
{
	for (;;) {
		pthread_mutex_lock(&first_lock);
		pthread_mutex_lock(&second_lock);
		sched_yield();
		pthread_mutex_unlock(&first_lock);
		pthread_mutex_unlock(&second_lock);
	}
}

static void contention(void)
{
	for (int i = 0; i < 4; i++)
		spawn(contend, 0);
}

static void vforked(void)
{
	char byte;

	/* The child ends with the test's pipe. */
	if (!vfork())
		_exit(read(STDIN_FILENO, &byte, 1) < 0);
}

APART void *keep_key(void *unused)
{
	volatile long key = 0x2154455243455321;

	madvise((void *)(((long)&key & -4096) - 8192), 12288, MADV_DONTDUMP);
	progress = pause() + key;
	return NULL;
}

static void secret_stack(void)
{
	spawn(keep_key, 0);
}

APART void *spin(void *unused)
{
	for (pthread_setname_np(pthread_self(), "spinner");;)
		progress++;
}

APART void short_nap(void)
{
	progress = usleep(5000);
}

APART void long_nap(void)
{
	progress = usleep(15000);
}

static void *nap(void *unused)
{
	for (pthread_setname_np(pthread_self(), "napper");; long_nap())
		short_nap();
}

static void mixed(void)
{
	spawn(spin, 0);
	spawn(nap, 0);
}

static void *write_to_page(void *page)
{
	*(volatile char *)page = 1;
	return NULL;
}

/*
 * After a line of input, a thread writes to a mapping of a file. If its file system is frozen, the
 * mprotect() after a second line waits for that fault, and all readers of the memory wait behind
 * it.
 */
static void mapped(void)
{
	void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, open(argument, O_RDWR), 0);

	puts("waiting");
	fflush(stdout);
	getchar();
	spawn(write_to_page, (long)page);
	puts("waiting");
	fflush(stdout);
	getchar();
	progress = mprotect(page, 1, PROT_READ);
}

/* Runs for 0.2 s after a line of input, and then waits for good. */
static void late(void)
{
	getchar();
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 5;)
		progress++;
	puts("waiting");
	fflush(stdout);
}

#define MODE(name)          \
	{                   \
#name, name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = { MODE(mutexes), MODE(ring),	 MODE(heap),	  MODE(rwlocks),
		      MODE(join),    MODE(itself),	 MODE(abandoned), MODE(crowd),
		      MODE(idle),    MODE(leaderless),	 MODE(vforked),	  MODE(contention),
		      MODE(mixed),   MODE(secret_stack), MODE(late),	  MODE(mapped),
		      MODE(stream) };

	argument = argc > 2 ? argv[2] : "";
	puts("waiting");
	fflush(stdout);
	for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++)
		if (!strcmp(argv[1], modes[i].name))
			modes[i].run();
	progress = pause();
}
