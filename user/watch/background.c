#include "watch/background.h"

#include <libgen.h>
#include <poll.h>
#include <sys/inotify.h>

#include "base/clock.h"
#include "base/wait.h"
#include "kernel/features.h"
#include "watch/state.h"

#define IDLE_MS 1000
#define BLOCKED_SLEEP_US 50
#define ROUNDS_AFTER_LOSS 3
/* Two watches see one death microseconds apart, but each has its own idea of the wall clock. */
#define SAME_DEATH_NS (500 * NS_PER_MS)

struct death {
	uint32_t pid;
	uint64_t time;
};

struct watch {
	struct session session;
	death_fn *on_death;
	void *context;
	int inotify_fd;
	uint64_t next_housekeeping, lifecycle_lost;
	int rounds_after_loss;

	struct watch *successor;
	VEC(struct death) reported; /* by the watch before this one, as it ended */
};

static void hand_over(void *context, struct crash_job *job)
{
	struct death death = { job->snapshot.pid, job->snapshot.time };
	struct watch *u = context;

	vec_for_each(earlier, &u->reported)
		if (earlier->pid == death.pid &&
		    MAX(earlier->time, death.time) - MIN(earlier->time, death.time) < SAME_DEATH_NS)
			return crash_job_destroy(job);
	if (u->successor)
		vec_push(&u->successor->reported, death);
	u->on_death(u->context, job);
}

/* Asks to hear when a cgroup is made again, or else the parent that has gone with it. */
static void await_return(struct watch *u, const char *path)
{
	AUTO_FREE char *copy = must_strdup(path);
	char *parent = dirname(copy);

	while (inotify_add_watch(u->inotify_fd, parent, IN_CREATE | IN_ONLYDIR) < 0 &&
	       strlen(parent) > 1)
		parent = dirname(parent);
}

static void follow_cgroups(struct watch *u)
{
	struct session *s = &u->session;
	AUTO_VEC int_vec added = {};
	bool renewed = false;
	struct error error;

	vec_for_each(cgroup, &s->target.cgroups) {
		struct cgroup again;

		if (cgroup_exists(cgroup))
			continue;
		await_return(u, cgroup->path);
		if (cgroup_open(&again, cgroup->path, &error))
			continue;
		tracer_remove_cgroup(s->tracer, cgroup->id);
		cgroup_close(cgroup);
		*cgroup = again;
		renewed = true;
	}
	if (renewed && target_enrol(&s->target, s->tracer, &added, &error))
		warning_print(&error);
	vec_for_each(pid, &added)
		processes_add_from_proc(&s->processes, *pid);
	if (added.count)
		tracer_ask_rescan(s->tracer);
}

static void destroy(struct watch *u)
{
	session_deinit(&u->session);
	close_fd(&u->inotify_fd);
	vec_free(&u->reported);
	free(u);
}

int watch_start(const struct watch_options *options, death_fn *on_death, void *context,
		struct watch **watch, struct error *error)
{
	struct watch *u = must_calloc(1, sizeof(*u));
	int result;

	*u = (struct watch){ { options, .on_death = hand_over, .context = u },
			     on_death,
			     context,
			     inotify_init1(IN_CLOEXEC | IN_NONBLOCK) };
	result = target_init(&u->session.target, &options->target, error);
	result = result ?: feature_check_privilege(error);
	result = result ?: session_start(&u->session, error);
	if (result) {
		destroy(u);
		return result;
	}
	vec_for_each(path, &options->target.cgroups)
		await_return(u, *path);
	*watch = u;
	return 0;
}

static void keep_house(struct watch *u)
{
	uint64_t lost = tracer_lost(u->session.tracer, FT_STREAM_LIFECYCLE);

	/* This looks at every process, which is too much to go on doing for months. */
	if (lost != u->lifecycle_lost)
		u->rounds_after_loss = ROUNDS_AFTER_LOSS;
	u->lifecycle_lost = lost;
	if (u->rounds_after_loss)
		u->rounds_after_loss -= deaths_handle_unannounced(&u->session);
	follow_cgroups(u);
	session_keep_house(&u->session);
}

void watch_step(struct watch *u, int fd)
{
	struct session *s = &u->session;
	uint64_t now = tracer_now(s->tracer);
	enum stream_state state = stream_advance(s, now);
	struct pollfd fds[] = {
		{ u->inotify_fd, POLLIN },
		{ fd, POLLIN },
		{ s->armer ? armer_events_fd(s->armer) : -1, POLLIN },
		{ tracer_ring(s->tracer, FT_STREAM_LIFECYCLE)->fd, POLLIN },
		{ tracer_ring(s->tracer, FT_STREAM_CRASHES)->fd, POLLIN },
	};
	char events[4096];

	if (state == STREAM_BLOCKED)
		usleep(BLOCKED_SLEEP_US);
	if (state != STREAM_CAUGHT_UP)
		return;
	if (now >= u->next_housekeeping) {
		keep_house(u);
		u->next_housekeeping = now + IDLE_MS * NS_PER_MS;
	}
	poll_or_pause(fds, ARRAY_SIZE(fds), s->arming_events.count ? 0 : IDLE_MS);
	if (fds[0].revents && read(u->inotify_fd, events, sizeof(events)) > 0)
		follow_cgroups(u);
}

struct watch_counts watch_counts(const struct watch *u)
{
	const struct session *s = &u->session;
	struct watch_counts counts = { .unwatched = tracer_unwatched_processes(s->tracer),
				       .processes = s->processes.by_pid.count };

	for (enum ft_stream stream = 0; stream < FT_STREAM_CONTROL; stream++)
		counts.lost[stream] = tracer_lost(s->tracer, stream);
	counts.lost[FT_STREAM_CRASHES] += s->capture_records_lost;
	return counts;
}

struct watch_counts watch_stop(struct watch *u, struct watch *successor)
{
	struct session *s = &u->session;
	struct watch_counts counts;
	uint64_t now;

	u->successor = successor;
	/* With the hooks still on, so that no capture is cut short; a successor has the rest. */
	now = tracer_now(s->tracer);
	while (stream_advance(s, now) != STREAM_CAUGHT_UP)
		usleep(BLOCKED_SLEEP_US);
	if (tracer_lost(s->tracer, FT_STREAM_LIFECYCLE))
		deaths_handle_unannounced(s);
	counts = watch_counts(u);
	destroy(u);
	return counts;
}
