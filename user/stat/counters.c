#include "stat/counters.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

static void close_from(int_vec *fds, size_t first)
{
	while (fds->count > first)
		close_fd(&fds->items[--fds->count]);
}

static int add_row(struct counters *counters, int target, int cpu, unsigned long flags,
		   bool from_exec)
{
	size_t first = counters->fds.count;

	for (size_t i = 0; i < counters->events->count; i++) {
		const struct counter_event *event = &counters->events->items[i];
		struct perf_event_attr attr = counter_event_attr(event);
		int fd;

		attr.inherit = cpu < 0;
		attr.disabled = attr.enable_on_exec = from_exec;
		fd = event->supported ? perf_event_create(attr, target, cpu, flags) : -1;
		if (fd < 0 && event->supported) {
			close_from(&counters->fds, first);
			return fd;
		}
		vec_push(&counters->fds, fd);
	}
	return 0;
}

/*
 * Adds an event that tells poll() when a thread and all that inherited the event have ended. The
 * kernel reports that only for an event with a ring buffer, and lets an inherited event have one
 * only if it is bound to a CPU. So this is a dummy on one CPU, and all share one empty buffer.
 */
static int add_exit_event(struct counters *counters, pid_t tid)
{
	struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY,
					.disabled = 1, .inherit = 1, .exclude_kernel = 1 };
	AUTO_CLOSE int fd = -1;
	void *page;

	if (!counters->exit_fds.count)
		counters->exit_cpu = sched_getcpu();
	fd = perf_event_create(attr, tid, counters->exit_cpu, 0);
	if (fd < 0)
		return fd;
	if (counters->exit_fds.count) {
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, counters->exit_fds.items[0]))
			return -errno;
	} else {
		page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
		if (page == MAP_FAILED)
			return errno == ENODEV ? -ESRCH : -errno;
		counters->exit_page = page;
	}
	vec_push(&counters->exit_fds, take_fd(&fd));
	return 0;
}

int counters_add_thread(struct counters *counters, pid_t tid, bool from_exec)
{
	size_t first = counters->fds.count;
	int result = add_row(counters, tid, -1, 0, from_exec);

	if (!result && !from_exec)
		result = add_exit_event(counters, tid);
	if (result)
		close_from(&counters->fds, first);
	return result;
}

static int add_reading(int fd, struct counter_reading *total)
{
	struct counter_reading part;
	ssize_t size = read(fd, &part, sizeof(part));

	if (size != sizeof(part))
		return size < 0 ? -errno : -ENODATA;
	total->value += part.value;
	total->enabled += part.enabled;
	total->running += part.running;
	return 0;
}

static void retire_row(struct counters *counters, size_t row)
{
	size_t width = counters->events->count;

	while (counters->replaced.count < width)
		vec_add(&counters->replaced);
	for (size_t i = 0; i < width; i++) {
		int *fd = &counters->fds.items[row * width + i];

		if (*fd >= 0)
			add_reading(*fd, &counters->replaced.items[i]);
		close_fd(fd);
	}
	vec_erase(&counters->fds, row * width, width);
	vec_erase(&counters->cpus, row, 1);
}

int counters_add_cpu(struct counters *counters, int cpu, int cgroup_fd)
{
	int result;

	for (size_t row = counters->cpus.count; row--;)
		if (counters->cpus.items[row] == cpu)
			retire_row(counters, row);
	result = add_row(counters, cgroup_fd, cpu, cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP, false);
	if (!result)
		vec_push(&counters->cpus, cpu);
	return result;
}

void counters_close(struct counters *counters)
{
	if (counters->exit_page)
		munmap(counters->exit_page, getpagesize());
	counters->exit_page = NULL;
	counters->exited = 0;
	close_from(&counters->fds, 0);
	close_from(&counters->exit_fds, 0);
	vec_free(&counters->fds);
	vec_free(&counters->cpus);
	vec_free(&counters->replaced);
	vec_free(&counters->exit_fds);
}

int counters_read(const struct counters *counters, size_t event, struct counter_reading *total)
{
	int result = 0;

	*total = counters->replaced.count ? counters->replaced.items[event]
					  : (struct counter_reading){};
	for (size_t i = event; counters->events->items[event].supported && i < counters->fds.count;
	     i += counters->events->count)
		result = result ?: add_reading(counters->fds.items[i], total);
	return result;
}

int counters_exit_fd(struct counters *counters)
{
	for (; counters->exited < counters->exit_fds.count; counters->exited++) {
		struct pollfd exit_poll = { counters->exit_fds.items[counters->exited] };

		if (poll(&exit_poll, 1, 0) <= 0)
			return exit_poll.fd;
	}
	return -1;
}
