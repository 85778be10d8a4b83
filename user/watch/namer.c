#include "watch/namer.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "proc/process.h"
#include "store/crash_file.h"

#define TEARDOWN_WAIT_MS 200
/* As a main thread usually has. With `ulimit -s unlimited`, others get only a quarter of that. */
#define STACK_SIZE (8 << 20)

void namer_use_thread(struct namer *namer)
{
	namer->done_fd = eventfd(0, EFD_CLOEXEC);
	namer->threaded = namer->done_fd >= 0;
}

static void free_naming(struct naming *n, struct processes *table)
{
	report_deinit(&n->report);
	found_files_deinit(&n->found);
	capture_destroy(n->capture);
	processes_free(table, n->process);
	free(n);
}

void namer_deinit(struct namer *namer, struct processes *table)
{
	namer_wait(namer, -1);
	vec_for_each(naming, &namer->queue)
		free_naming(*naming, table);
	if (namer->threaded)
		close(namer->done_fd);
	vec_free(&namer->queue);
}

static void name(const struct namer *namer, struct naming *n)
{
	/* Let it free its memory first, so that our analysis does not delay its restart. */
	process_has_ended(n->process->pid, TEARDOWN_WAIT_MS);
	found_files_from_cache(&n->found, namer->cache, n->capture, n->process);
	n->is_crash = analyse_crash(&n->capture->snapshot, &n->found.files, &n->report);
	n->save_failed = n->is_crash && namer->save_directory &&
			 crash_file_save(namer->save_directory, &n->report, &n->save_error);
}

static void *name_beside(void *context)
{
	const struct namer *namer = context;

	name(namer, namer->current);
	eventfd_write(namer->done_fd, 1);
	return NULL;
}

static bool start_thread(struct namer *namer)
{
	pthread_attr_t attributes;
	int result;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	result = pthread_create(&namer->thread, &attributes, name_beside, namer);
	pthread_attr_destroy(&attributes);
	return !result;
}

void namer_start(struct namer *namer)
{
	if (namer->current || !namer->queue.count)
		return;
	namer->current = namer->queue.items[0];
	namer->running = namer->threaded && start_thread(namer);
	if (!namer->running)
		name(namer, namer->current);
}

bool namer_wait(struct namer *namer, int timeout_ms)
{
	struct pollfd done = { .fd = namer->done_fd, .events = POLLIN };
	eventfd_t count;

	if (namer->running && (timeout_ms < 0 || poll(&done, 1, timeout_ms) != 0)) {
		pthread_join(namer->thread, NULL);
		eventfd_read(namer->done_fd, &count);
		namer->running = false;
	}
	return namer->current && !namer->running;
}

void namer_pop(struct namer *namer, struct processes *table)
{
	free_naming(namer->current, table);
	namer->current = NULL;
	vec_erase(&namer->queue, 0, 1);
}
