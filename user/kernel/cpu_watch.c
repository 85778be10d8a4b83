#include "kernel/cpu_watch.h"

#include "kernel/perf_event.h"

struct reading {
	uint64_t value, time_enabled;
};

/* An event's clock stops when the kernel ends it. */
static bool has_ended(int fd)
{
	struct reading first, second;

	return read(fd, &first, sizeof(first)) != sizeof(first) ||
	       read(fd, &second, sizeof(second)) != sizeof(second) ||
	       first.time_enabled == second.time_enabled;
}

int cpu_watch_poll(struct cpu_watch *watch, int_vec *cpus, struct error *error)
{
	const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_DUMMY,
					      .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED };
	bool first_call = !watch->fds.count;
	AUTO_VEC int_vec online = {};
	int result = cpus_list_online(&online, error);

	vec_for_each(cpu, &online) {
		int *fd;

		while (watch->fds.count <= (size_t)*cpu)
			vec_push(&watch->fds, -1);
		fd = &watch->fds.items[*cpu];
		if (*fd >= 0 && !has_ended(*fd))
			continue;
		close_fd(fd);
		*fd = perf_event_create(attr, -1, *cpu, 0);
		/* At the start, the caller's own events fail too, and it can say why. */
		if (*fd >= 0 || first_call)
			vec_push(cpus, *cpu);
	}
	return result;
}

void cpu_watch_deinit(struct cpu_watch *watch)
{
	vec_for_each(fd, &watch->fds)
		close_fd(fd);
	vec_free(&watch->fds);
}
