#include "kernel/closer.h"

#include <sys/prctl.h>

#include "base/lock.h"
#include "base/vec.h"

#define MAX_THREADS 64
#define THREAD_STACK_SIZE 65536

struct closer {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	int_vec queue;
	size_t threads, references;
	size_t thread_limit;
};

static void release(struct closer *closer)
{
	if (__atomic_sub_fetch(&closer->references, 1, __ATOMIC_ACQ_REL))
		return;
	vec_free(&closer->queue);
	free(closer);
}

/* The next descriptor; or -1, and then the thread must end. */
static int next_fd(struct closer *closer)
{
	HOLD(&closer->lock);

	if (closer->queue.count)
		return closer->queue.items[--closer->queue.count];
	closer->threads--;
	pthread_cond_broadcast(&closer->changed);
	return -1;
}

static void *run(void *closer)
{
	for (int fd; (fd = next_fd(closer)) >= 0;)
		close(fd);
	release(closer);
	return NULL;
}

struct closer *closer_create(bool overlapping)
{
	struct closer *closer = must_calloc(1, sizeof(*closer));

	pthread_mutex_init(&closer->lock, NULL);
	pthread_cond_init(&closer->changed, NULL);
	closer->references = 1;
	closer->thread_limit = overlapping ? MAX_THREADS : 1;
	return closer;
}

void closer_add(struct closer *closer, int fd)
{
	HOLD(&closer->lock);
	pthread_attr_t attributes;
	pthread_t thread;

	vec_push(&closer->queue, fd);
	if (closer->threads == closer->thread_limit)
		return;
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	if (!pthread_create(&thread, &attributes, run, closer)) {
		closer->threads++;
		__atomic_add_fetch(&closer->references, 1, __ATOMIC_ACQ_REL);
	}
	pthread_attr_destroy(&attributes);
}

size_t closer_backlog(struct closer *closer)
{
	HOLD(&closer->lock);

	return closer->queue.count;
}

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

/* Keeps only the queue open, and drops it once the parent has closed its own copies. */
static _Noreturn void hold_and_exit(int_vec *queue, int parent_done)
{
	unsigned int next = 0;
	char nothing;

	prctl(PR_SET_NAME, "faulttrace-end");
	vec_for_each(fd, queue) {
		if ((unsigned int)*fd > next)
			close_range(next, *fd - 1, 0);
		next = *fd + 1;
	}
	close_range(next, ~0U, 0);
	_exit(read(parent_done, &nothing, 1) < 0);
}

static void hand_over(int_vec *queue)
{
	int done[2];

	if (!queue->count || pipe(done))
		return;
	vec_push(queue, done[0]);
	vec_sort(queue, ascending);
	if (!fork())
		hold_and_exit(queue, done[0]);
	while (queue->count)
		close(queue->items[--queue->count]);
	close(done[1]);
}

static void finish(struct closer *closer)
{
	HOLD(&closer->lock);

	if (closer->thread_limit == 1)
		hand_over(&closer->queue);
	while (closer->threads)
		pthread_cond_wait(&closer->changed, &closer->lock);
	vec_for_each(fd, &closer->queue)
		close(*fd);
}

void closer_destroy(struct closer *closer)
{
	if (!closer)
		return;
	finish(closer);
	release(closer);
}
