#include "watch/background.h"

#include <libgen.h>
#include <sys/inotify.h>

#include "base/clock.h"
#include "watch/state.h"

#define IDLE_MS 1000
/* Two watches see one death microseconds apart, but each has its own idea of the wall clock. */
#define SAME_DEATH_NS (500 * NS_PER_MS)

struct death {
	uint32_t pid;
	uint64_t time;
};

struct background_watch {
	struct watch watch; /* first, so that either leads to the other */
	death_fn *on_death;
	void *context;
	int inotify_fd;

	struct background_watch *successor;
	VEC(struct death) reported; /* by the watch before this one, as it ended */
};

static struct background_watch *background_of(struct watch *watch)
{
	return (struct background_watch *)watch;
}

static void hand_over(struct watch *w, struct crash_job *job)
{
	struct death death = { job->snapshot.pid, job->snapshot.time };
	struct background_watch *b = background_of(w);

	vec_for_each(earlier, &b->reported)
		if (earlier->pid == death.pid &&
		    MAX(earlier->time, death.time) - MIN(earlier->time, death.time) < SAME_DEATH_NS)
			return crash_job_destroy(job);
	if (b->successor)
		vec_push(&b->successor->reported, death);
	b->on_death(b->context, job);
}

/* Asks to hear when a cgroup is made again, or else the parent that has gone with it. */
static void await_return(struct watch *w, const char *path)
{
	AUTO_FREE char *copy = must_strdup(path);
	char *parent = dirname(copy);

	while (inotify_add_watch(background_of(w)->inotify_fd, parent, IN_CREATE | IN_ONLYDIR) <
		       0 &&
	       strlen(parent) > 1)
		parent = dirname(parent);
}

static void follow_cgroups(struct watch *w)
{
	AUTO_VEC int_vec added = {};
	bool renewed = false;
	struct error error;

	vec_for_each(cgroup, &w->target.cgroups) {
		struct cgroup again;

		if (cgroup_exists(cgroup))
			continue;
		await_return(w, cgroup->path);
		if (cgroup_open(&again, cgroup->path, &error))
			continue;
		tracer_remove_cgroup(w->tracing.tracer, cgroup->id);
		cgroup_close(cgroup);
		*cgroup = again;
		renewed = true;
	}
	if (renewed && tracing_enrol(&w->tracing, &w->target, &added, &error))
		warning_print(&error);
	if (added.count)
		tracer_ask_rescan(w->tracing.tracer);
}

static void destroy(struct background_watch *b)
{
	watch_deinit(&b->watch);
	close_fd(&b->inotify_fd);
	vec_free(&b->reported);
	free(b);
}

int watch_start(const struct watch_options *options, death_fn *on_death, void *context,
		struct watch **watch, struct error *error)
{
	struct background_watch *b = must_calloc(1, sizeof(*b));
	int result;

	*b = (struct background_watch){ .watch = { .options = options, .on_death = hand_over },
					.on_death = on_death,
					.context = context,
					.inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK) };
	result = target_init(&b->watch.target, &options->target, error);
	result = result ?: watch_begin(&b->watch, error);
	if (result) {
		destroy(b);
		return result;
	}
	*watch = &b->watch;
	vec_for_each(path, &options->target.cgroups)
		await_return(*watch, *path);
	return 0;
}

void watch_step(struct watch *w, int fd)
{
	int inotify_fd = background_of(w)->inotify_fd;
	enum stream_state state;
	char events[4096];

	if (watch_advance(w, tracer_now(w->tracing.tracer), &state))
		follow_cgroups(w);
	watch_wait(w, state, (int[]){ fd, inotify_fd }, IDLE_MS);
	if (read(inotify_fd, events, sizeof(events)) > 0)
		follow_cgroups(w);
}

struct watch_counts watch_counts(const struct watch *w)
{
	struct watch_counts counts = { .unwatched = tracer_unwatched_processes(w->tracing.tracer),
				       .unhooked = w->unhooked_exits,
				       .processes = w->tracing.processes.by_pid.count };

	for (enum ft_stream stream = 0; stream < FT_STREAM_CONTROL; stream++)
		counts.lost[stream] = tracer_lost(w->tracing.tracer, stream);
	counts.lost[FT_STREAM_CRASHES] += w->capture_records_lost;
	return counts;
}

struct watch_counts watch_stop(struct watch *w, struct watch *successor)
{
	struct watch_counts counts;

	background_of(w)->successor = background_of(successor);
	/* With the hooks still on, so that no capture is cut short; a successor has the rest. */
	watch_drain(w, &(struct error){});
	counts = watch_counts(w);
	destroy(background_of(w));
	return counts;
}
