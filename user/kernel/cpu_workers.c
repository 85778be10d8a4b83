#include "kernel/cpu_workers.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/wait.h"
#include "kernel/perf_event.h"

#define BUFFER_PAGES 4
#define STACK_SIZE (256 << 10)

struct worker {
	struct cpu_workers *all;
	pthread_t thread;
	int cpu;
	bool started;
};

struct cpu_workers {
	struct perf_buffer *buffers;
	cpu_worker_fn *handle;
	void *context;
	int stop_fd;
	int count;
	struct worker workers[];
};

static void on_record(void *context, int cpu, void *record, __u32 size)
{
	struct cpu_workers *all = context;

	all->handle(all->context, record, size);
}

static void *run(void *argument)
{
	struct worker *worker = argument;
	struct cpu_workers *all = worker->all;
	struct pollfd fds[] = {
		{ .fd = all->stop_fd, .events = POLLIN },
		{ .fd = perf_buffer__buffer_fd(all->buffers, worker->cpu), .events = POLLIN },
	};

	while (!fds[0].revents) {
		perf_buffer__consume_buffer(all->buffers, worker->cpu);
		poll_or_pause(fds, ARRAY_SIZE(fds), -1);
	}
	return NULL;
}

static int start(struct worker *worker)
{
	pthread_attr_t attributes;
	cpu_set_t cpus;
	int result;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	result = pthread_create(&worker->thread, &attributes, run, worker);
	pthread_attr_destroy(&attributes);
	if (result)
		return -result;
	worker->started = true;

	/* Where these are refused, the thread still works, only later. */
	CPU_ZERO(&cpus);
	CPU_SET(worker->cpu, &cpus);
	if (!pthread_setschedparam(worker->thread, SCHED_FIFO, &(struct sched_param){ 1 }))
		pthread_setaffinity_np(worker->thread, sizeof(cpus), &cpus);
	return 0;
}

/* The buffer's index is its CPU, unless some CPUs are offline; then threads are only slower. */
int cpu_workers_start(int map_fd, cpu_worker_fn *handle, void *context,
		      struct cpu_workers **workers, struct error *error)
{
	int count = MAX(libbpf_num_possible_cpus(), 0), result = 0;
	struct cpu_workers *all = must_calloc(1, sizeof(*all) + count * sizeof(struct worker));

	all->handle = handle;
	all->context = context;
	all->count = count;
	all->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (all->stop_fd >= 0)
		all->buffers = perf_buffer__new(map_fd, BUFFER_PAGES, on_record, NULL, all, NULL);
	if (!all->buffers)
		result = -errno;
	for (int cpu = 0; cpu < count && !result; cpu++) {
		all->workers[cpu] = (struct worker){ .all = all, .cpu = cpu };
		if (perf_buffer__buffer_fd(all->buffers, cpu) >= 0)
			result = start(&all->workers[cpu]);
	}
	if (result) {
		cpu_workers_stop(all);
		error_set_errno(error, -result,
				"cannot set up a perf buffer and thread for each CPU");
		if (result == -EAGAIN)
			error_hint(error, "raise the limit on threads: ulimit -u");
		perf_event_hint(error, result);
		return result;
	}
	*workers = all;
	return 0;
}

void cpu_workers_stop(struct cpu_workers *all)
{
	if (!all)
		return;
	eventfd_write(all->stop_fd, 1);
	for (int cpu = 0; cpu < all->count; cpu++)
		if (all->workers[cpu].started)
			pthread_join(all->workers[cpu].thread, NULL);
	perf_buffer__free(all->buffers);
	close_fd(&all->stop_fd);
	free(all);
}
