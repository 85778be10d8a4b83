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
		struct perf_event_attr attr = counter_event_attr(&counters->events->items[i]);
		int fd;

		attr.inherit = cpu < 0;
		attr.disabled = attr.enable_on_exec = from_exec;
		fd = counters->supported[i] ? perf_event_create(attr, target, cpu, flags) : -1;
		if (fd < 0 && counters->supported[i]) {
			close_from(&counters->fds, first);
			return fd;
		}
		vec_push(&counters->fds, fd);
	}
	return 0;
}

/*
 * An event hangs up when its thread and all that inherited it have ended, but only if it has a
 * buffer, and only one that is bound to a CPU may have both. So this one counts nothing, and shares
 * a buffer with no room in it.
 */
static int add_life(struct counters *counters, pid_t tid)
{
	struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY,
					.disabled = 1, .inherit = 1, .exclude_kernel = 1 };
	AUTO_CLOSE int fd = -1;
	void *page;

	if (!counters->lives.count)
		counters->lives_cpu = sched_getcpu();
	fd = perf_event_create(attr, tid, counters->lives_cpu, 0);
	if (fd < 0)
		return fd;
	if (counters->lives.count) {
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, counters->lives.items[0]))
			return -errno;
	} else {
		page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
		if (page == MAP_FAILED)
			return errno == ENODEV ? -ESRCH : -errno;
		counters->lives_page = page;
	}
	vec_push(&counters->lives, take_fd(&fd));
	return 0;
}

int counters_add_thread(struct counters *counters, pid_t tid, bool from_exec)
{
	size_t first = counters->fds.count;
	int result = add_row(counters, tid, -1, 0, from_exec);

	if (!result && !from_exec)
		result = add_life(counters, tid);
	if (result)
		close_from(&counters->fds, first);
	return result;
}

int counters_add_cpu(struct counters *counters, int cpu, int cgroup_fd)
{
	return add_row(counters, cgroup_fd, cpu, cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP, false);
}

void counters_close(struct counters *counters)
{
	if (counters->lives_page)
		munmap(counters->lives_page, getpagesize());
	counters->lives_page = NULL;
	counters->lives_ended = 0;
	close_from(&counters->fds, 0);
	close_from(&counters->lives, 0);
	vec_free(&counters->fds);
	vec_free(&counters->lives);
}

int counters_read(const struct counters *counters, size_t event, struct counter_reading *total)
{
	*total = (struct counter_reading){};
	for (size_t i = event; counters->supported[event] && i < counters->fds.count;
	     i += counters->events->count) {
		struct counter_reading part;
		ssize_t size = read(counters->fds.items[i], &part, sizeof(part));

		if (size != sizeof(part))
			return size < 0 ? -errno : -ENODATA;
		total->value += part.value;
		total->enabled += part.enabled;
		total->running += part.running;
	}
	return 0;
}

int counters_life_fd(struct counters *counters)
{
	for (; counters->lives_ended < counters->lives.count; counters->lives_ended++) {
		struct pollfd life = { counters->lives.items[counters->lives_ended] };

		if (poll(&life, 1, 0) <= 0)
			return life.fd;
	}
	return -1;
}
