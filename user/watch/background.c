#include "watch/background.h"

#include <inttypes.h>
#include <libgen.h>
#include <malloc.h>
#include <sys/inotify.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "watch/backlog.h"

#define IDLE_MS 1000
#define SETTLING_MS 10
/* Old hooks stay on for this long beside ours, for the deaths that were under way at our start. */
#define OVERLAP_NS (500 * NS_PER_MS)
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

	struct pin *pin; /* or NULL */
	VEC(struct backlog *) backlogs;
	struct pinned_counts missed; /* by their hooks */
	uint64_t since, overlap_end; /* in the kernel's time */
};

static struct background_watch *background_of(struct watch *watch)
{
	return (struct background_watch *)watch;
}

static bool was_reported(const struct background_watch *b, struct death death)
{
	vec_for_each(earlier, &b->reported)
		if (earlier->pid == death.pid &&
		    MAX(earlier->time, death.time) - MIN(earlier->time, death.time) < SAME_DEATH_NS)
			return true;
	return false;
}

/* Call it before the job is handed over, since it may be settled at once. */
static void await_settling(struct background_watch *b, struct pin *pin, struct crash_job *job,
			   const struct capture *capture, const struct ft_exit *exit)
{
	struct pins *pins = b->watch.options->pins;
	struct waiting_death death = {
		.key = pins_key(pins, exit),
		.pin = pin,
		.start = { .lifecycle = pin->wanted.lifecycle,
			   .crashes = capture->held_time ? capture->held_position : UINT64_MAX },
		.kernel_time = capture->header.time,
		.time = job->snapshot.time,
		.fingerprint = crash_job_fingerprint(job),
	};

	job->snapshot.id = arena_printf(&job->snapshot.arena, "%016" PRIx64, death.key);
	pins_await(pins, &death);
}

/* The job of a death that the pin's hooks saw, or NULL if other hooks' is on its way or stored. */
static struct crash_job *pack(struct background_watch *b, struct pin *pin, struct capture *capture,
			      const struct watched *process, const struct ft_exit *exit)
{
	struct death death = { capture->snapshot.pid, capture->snapshot.time };
	struct pins *pins = b->watch.options->pins;
	bool others_may_have_it = pin != b->pin || exit->birth <= b->overlap_end;
	uint64_t key = pins_key(pins, exit);
	struct crash_job *job;

	if (was_reported(b, death)) {
		pins_pass_over(pins, key);
		return NULL;
	}
	if (others_may_have_it && pins_know(pins, key))
		return NULL;
	if (b->successor)
		vec_push(&b->successor->reported, death);
	job = crash_job_pack(capture, process, b->watch.tracing.cache);
	if (pin)
		await_settling(b, pin, job, capture, exit);
	else if (others_may_have_it)
		pins_pass_over(pins, key);
	return job;
}

static void hand_over_from_backlog(struct watch *w, struct capture *capture,
				   const struct watched *process, const struct ft_exit *exit)
{
	struct backlog *backlog = (struct backlog *)w;
	struct background_watch *b = background_of(backlog->running);
	struct crash_job *job = pack(b, backlog->pin, capture, process, exit);

	if (!job)
		return;
	job->note = backlog->note;
	b->watch.capture_records_lost += job->snapshot.lost_records;
	b->on_death(b->context, job);
}

/* Whether our hooks may have come too late for the signal, which older ones then saw. */
static bool lacks_its_signal(const struct capture *capture, const struct ft_exit *exit)
{
	vec_for_each(thread, &capture->snapshot.threads)
		if (thread->fatal.signal)
			return false;
	return !exit->captured ||
	       ft_signal_in(WTERMSIG(exit->status), FT_CRASH_SIGNALS & ~FT_BIT(SIGKILL));
}

static void hand_over(struct watch *w, struct capture *capture, const struct watched *process,
		      const struct ft_exit *exit)
{
	struct background_watch *b = background_of(w);
	struct crash_job *job;

	if (lacks_its_signal(capture, exit))
		vec_for_each(backlog, &b->backlogs)
			backlog_read(*backlog, exit->header.time);
	job = pack(b, b->pin, capture, process, exit);
	if (job)
		b->on_death(b->context, job);
	if (b->pin)
		pins_release(w->options->pins, b->pin, w->tracing.tracer, &w->captures, false);
}

static struct pinned_target identify_target(const struct target *target)
{
	struct pinned_target identity = {};

	vec_for_each(cgroup, &target->cgroups) {
		identity.paths += hash_bytes(HASH_SEED, cgroup->path, strlen(cgroup->path));
		identity.ids += hash_bytes(HASH_SEED, KEY(cgroup->id));
	}
	return identity;
}

/* What came before our own hooks goes first, so that crashes reach the store in order. */
static void read_gap(struct background_watch *b)
{
	AUTO_VEC pin_vec earlier = pins_take_earlier(b->watch.options->pins);

	vec_for_each(pin, &earlier) {
		b->overlap_end = FOREVER;
		b->missed.lost_lifecycle += (*pin)->missed.lost_lifecycle;
		b->missed.unwatched += (*pin)->missed.unwatched;
		vec_push(&b->backlogs, backlog_create(*pin, &b->watch, hand_over_from_backlog));
		backlog_read(*vec_last(&b->backlogs), b->since);
	}
}

/* Our own streams must have been read that far: of a death that both saw, we know more. */
static void finish_backlogs(struct background_watch *b, uint64_t until)
{
	if (!b->backlogs.count)
		return;
	vec_for_each(backlog, &b->backlogs)
		backlog_finish(*backlog, b->since, until);
	vec_free(&b->backlogs);
	b->overlap_end = tracer_now(b->watch.tracing.tracer);
	malloc_trim(0);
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
	if (renewed && background_of(w)->pin)
		background_of(w)->pin->set.label->target = identify_target(&w->target);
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
	result = result
			 ?: pins_add(options->pins, options->pin, b->watch.tracing.tracer,
				     identify_target(&b->watch.target), &b->pin, error);
	if (result) {
		destroy(b);
		return result;
	}
	b->since = tracer_now(b->watch.tracing.tracer);
	*watch = &b->watch;
	vec_for_each(path, &options->target.cgroups)
		await_return(*watch, *path);
	return 0;
}

/* Returns whether there will soon be more to do. */
static bool tend_pins(struct background_watch *b, enum stream_state state, uint64_t read_until)
{
	struct watch *w = &b->watch;
	bool unsettled;

	if (state == STREAM_CAUGHT_UP && read_until > b->since + OVERLAP_NS)
		finish_backlogs(b, read_until);
	unsettled = pins_tidy(w->options->pins);
	if (b->pin)
		pins_release(w->options->pins, b->pin, w->tracing.tracer, &w->captures, !unsettled);
	return unsettled || b->backlogs.count;
}

void watch_step(struct watch *w, int fd)
{
	struct background_watch *b = background_of(w);
	enum stream_state state;
	char events[4096];
	uint64_t now;

	read_gap(b);
	now = tracer_now(w->tracing.tracer);
	if (watch_advance(w, now, &state))
		follow_cgroups(w);
	watch_wait(w, state, (int[]){ fd, b->inotify_fd },
		   tend_pins(b, state, now) ? SETTLING_MS : IDLE_MS);
	if (read(b->inotify_fd, events, sizeof(events)) > 0)
		follow_cgroups(w);
}

struct watch_counts watch_counts(const struct watch *w)
{
	const struct pinned_counts *missed = &((const struct background_watch *)w)->missed;
	struct watch_counts counts = { .unwatched = tracer_unwatched_processes(w->tracing.tracer) +
						    missed->unwatched,
				       .unhooked = w->unhooked_exits,
				       .processes = w->tracing.processes.by_pid.count };

	for (enum ft_stream stream = 0; stream < FT_STREAM_CONTROL; stream++)
		counts.lost[stream] = tracer_lost(w->tracing.tracer, stream);
	counts.lost[FT_STREAM_LIFECYCLE] += missed->lost_lifecycle;
	counts.lost[FT_STREAM_CRASHES] += w->capture_records_lost;
	return counts;
}

struct watch_counts watch_stop(struct watch *w, struct watch *successor)
{
	struct background_watch *b = background_of(w);
	uint64_t now = tracer_now(w->tracing.tracer);
	struct watch_counts counts;

	b->successor = background_of(successor);
	if (!successor)
		read_gap(b);
	/* With the hooks still on, so that no capture is cut short; a successor has the rest. */
	watch_drain(w, &(struct error){});
	finish_backlogs(b, now);
	if (b->pin)
		pins_release(w->options->pins, b->pin, w->tracing.tracer, &w->captures, true);
	if (b->pin && successor)
		pins_retire(b->pin, tracer_now(w->tracing.tracer));
	counts = watch_counts(w);
	destroy(b);
	return counts;
}
