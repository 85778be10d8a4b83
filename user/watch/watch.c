/* Sets a watch up and takes its steps, for the command and for the daemon alike. */
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <strings.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/wait.h"
#include "runtime/fatal.h"
#include "target/linked_files.h"
#include "watch/state.h"

/* The processes that fill the kernel's rings must not keep us from emptying them. */
#define READER_NICENESS (-15)
#define BLOCKED_SLEEP_US 50
/* Rings whose records wait for a crash are always readable, so they cannot wake us. */
#define NAMING_POLL_MS 2
#define UPKEEP_INTERVAL_NS (500 * NS_PER_MS)
/* A search looks at every process, which is too much to go on doing for months after a loss. */
#define SEARCHES_AFTER_LOSS 6
#define MAX_UNWRITTEN (16 << 20)

void watch_deinit(struct watch *w)
{
	armer_destroy(w->armer);
	namer_deinit(&w->namer, &w->tracing.processes);
	kept_events_deinit(&w->arming_events);
	captures_deinit(&w->captures);
	usdt_registry_deinit(&w->registry);
	tracing_deinit(&w->tracing);
	strbuf_deinit(&w->unwritten.text);
	output_close(&w->output);
	target_deinit(&w->target);
}

int watch_parse_reports(const char *name, const char *list, unsigned int *reports,
			struct error *error)
{
	AUTO_FREE char *copy = must_strdup(list);

	for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
		const char *word = text_trim(item);

		if (!strcasecmp(word, "exit"))
			*reports |= FT_REPORT_EXIT;
		else if (!strcasecmp(word, "signal"))
			*reports |= FT_REPORT_SIGNAL;
		else if (strcasecmp(word, "none") != 0)
			return error_set(error, EINVAL, "%s takes exit, signal or both, not '%s'",
					 name, word);
	}
	return 0;
}

void watch_raise_priority(void)
{
	if (!sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){}))
		setpriority(PRIO_PROCESS, 0, READER_NICENESS);
}

static bool arms_each_process(const struct watch_options *options)
{
	return !options->no_probes && (options->specs.count || !options->target.all);
}

static void add_command(struct watch *w)
{
	const struct command *command = &w->target.command;
	struct watched *process = processes_add(&w->tracing.processes, command->pid, 0);
	AUTO_VEC string_vec paths = {};
	AUTO_ARENA arena = {};

	strncpy(process->comm, base_name(command->path), sizeof(process->comm) - 1);
	if (!arms_each_process(w->options))
		return;
	linked_files_list(command->path, w->options->target.command.user, &arena, &paths);
	armer_add_command(w->armer, command->pid, &paths);
}

static int add_processes(struct watch *w, struct error *error)
{
	AUTO_VEC int_vec pids = {};
	int result = tracing_enrol(&w->tracing, &w->target, &pids, error);

	vec_for_each(path, &w->options->prearm)
		result = result ?: armer_prearm(w->armer, *path, error);
	if (result)
		return result;
	vec_for_each(pid, &pids) {
		if (*pid == w->target.command.pid)
			add_command(w);
		else if (w->armer)
			armer_add_process(w->armer, processes_find(&w->tracing.processes, *pid));
	}
	return w->armer ? armer_start(w->armer, w->target.description.data, error) : 0;
}

int watch_begin(struct watch *w, struct error *error)
{
	const struct watch_options *options = w->options;
	struct tracer_options tracer_options = {
		.scope = w->target.scope,
		.probe_buffer_size = options->buffer_size,
		.history_size = options->history_size,
		.probes = arms_each_process(options) || options->prearm.count,
		.background = w->on_death,
		.pinned = options->pin,
		.output = options->records_output,
		.reports = options->reports,
		/* To the daemon, no probes are only the default. */
		.hooks = w->on_death || !options->no_probes,
		.crash_buffer_size = options->crash_buffer_size,
	};
	struct armer_options armer_options = { &options->specs, arms_each_process(options),
					       .lenient = w->on_death };
	int result;

	fatal_list_markers(tracer_options.markers);
	file_raise_limit();
	result = tracing_start(&w->tracing, &tracer_options, &options->debug_directories, error);
	if (result)
		return result;
	usdt_registry_init(&w->registry, w->tracing.tracer);
	if (tracer_options.probes)
		w->armer = armer_create(&armer_options, w->tracing.cache, &w->registry);
	w->position = tracer_now(w->tracing.tracer);
	return add_processes(w, error);
}

static void do_upkeep(struct watch *w)
{
	struct tracer *tracer = w->tracing.tracer;
	uint64_t lost = tracer_lost(tracer, FT_STREAM_LIFECYCLE);

	if (lost != w->lifecycle_lost)
		w->searches_left = SEARCHES_AFTER_LOSS;
	w->lifecycle_lost = lost;
	if (w->searches_left)
		w->searches_left -= deaths_handle_unannounced(w);
	if (tracer_unwatched_processes(tracer) && !w->warned_of_full_table) {
		notice("some new processes are not watched: the limit is %d at once",
		       FT_MAX_PROCESSES);
		w->warned_of_full_table = true;
	}
	tracer_count_skipped_hooks(tracer);
	tracing_follow_hooks(&w->tracing);
	if (!w->namer.running)
		file_cache_sweep(w->tracing.cache);
	tracing_follow_wall_clock(&w->tracing);
}

bool watch_advance(struct watch *w, uint64_t now, enum stream_state *state)
{
	*state = stream_advance(w, now);
	if (*state != STREAM_CAUGHT_UP || now < w->next_upkeep)
		return false;
	do_upkeep(w);
	w->next_upkeep = now + UPKEEP_INTERVAL_NS;
	return true;
}

void watch_wait(struct watch *w, enum stream_state state, const int fds[2], int timeout_ms)
{
	const struct ring *lifecycle = tracer_ring(w->tracing.tracer, FT_STREAM_LIFECYCLE);
	bool naming = state == STREAM_NAMING;
	struct pollfd all[] = {
		{ fds[0], POLLIN },
		{ fds[1], POLLIN },
		{ unwritten_size(&w->unwritten) ? w->output.fd : -1, POLLOUT },
		{ w->armer ? armer_events_fd(w->armer) : -1, POLLIN },
		{ naming ? -1 : tracer_ring(w->tracing.tracer, FT_STREAM_PROBES)->fd, POLLIN },
		{ naming ? w->namer.done_fd : ring_wait_fd(lifecycle), POLLIN },
		{ ring_wait_fd(tracer_ring(w->tracing.tracer, FT_STREAM_CRASHES)), POLLIN },
	};

	if (state == STREAM_BLOCKED)
		usleep(BLOCKED_SLEEP_US);
	else if (naming ? w->namer.running : state == STREAM_CAUGHT_UP && !w->arming_events.count)
		poll_or_pause(all, ARRAY_SIZE(all), naming ? NAMING_POLL_MS : timeout_ms);
	ring_end_wait(lifecycle);
	ring_end_wait(tracer_ring(w->tracing.tracer, FT_STREAM_CRASHES));
}

int watch_flush(struct watch *w, uint64_t wall_time, struct error *error)
{
	return unwritten_flush(&w->unwritten, &w->output, wall_time, MAX_UNWRITTEN, error);
}

int watch_flush_all(struct watch *w, uint64_t wall_time, struct error *error)
{
	return unwritten_flush(&w->unwritten, &w->output, wall_time, 0, error);
}

int watch_drain(struct watch *w, struct error *error)
{
	uint64_t now = tracer_now(w->tracing.tracer);
	enum stream_state state;
	int result = 0;

	while (!result && (state = stream_advance(w, now)) != STREAM_CAUGHT_UP) {
		result = w->on_death ? 0 : watch_flush(w, 0, error);
		if (state == STREAM_NAMING)
			deaths_write_named(w, -1);
		else
			watch_wait(w, state, (int[]){ -1, -1 }, 0);
	}
	stream_write_losses(w);
	if (w->lost_reported[FT_STREAM_LIFECYCLE])
		deaths_handle_unannounced(w);
	while (deaths_write_named(w, -1))
		continue;
	return result;
}
