#include "watch/watch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "base/wait.h"
#include "kernel/features.h"
#include "store/crash_file.h"
#include "target/run_signals.h"
#include "watch/state.h"

/* Probes do not wake us, so this is how late their events can be. */
#define POLL_MS 40
#define BLOCKED_SLEEP_US 50
#define LOSS_INTERVAL_NS (100 * NS_PER_MS)
#define HOUSEKEEPING_INTERVAL_NS (500 * NS_PER_MS)

struct loop {
	int signal_fd;
	bool stop, target_was_gone;
	uint64_t next_losses, next_housekeeping;
};

static void keep_house(struct session *s, struct loop *loop)
{
	bool gone = target_is_gone(&s->target, s->tracer);

	/* Its last exit may be on its way to the ring, or lost. Give it one round. */
	loop->stop |= gone && loop->target_was_gone;
	loop->target_was_gone = gone;
	if (s->lost_reported[FT_STREAM_LIFECYCLE])
		deaths_handle_unannounced(s);
	session_keep_house(s);
}

static void wait_for_work(struct session *s, const struct loop *loop, enum stream_state state)
{
	struct pollfd fds[] = {
		{ loop->signal_fd, POLLIN },
		{ s->armer ? armer_events_fd(s->armer) : -1, POLLIN },
		{ tracer_ring(s->tracer, FT_STREAM_PROBES)->fd, POLLIN },
		{ tracer_ring(s->tracer, FT_STREAM_LIFECYCLE)->fd, POLLIN },
		{ tracer_ring(s->tracer, FT_STREAM_CRASHES)->fd, POLLIN },
	};

	if (state == STREAM_BLOCKED)
		usleep(BLOCKED_SLEEP_US);
	else if (state == STREAM_CAUGHT_UP && !s->arming_events.count)
		poll_or_pause(fds, ARRAY_SIZE(fds), POLL_MS);
}

/* Whether Ctrl-C ends a command is up to the command. */
static void take_signals(struct session *s, struct loop *loop)
{
	if (!run_signals_take(loop->signal_fd, &s->target.command).ended)
		return;
	loop->stop = true;
	/* It is blocked. While it waits, the last writes do not wait long for their reader. */
	if (!s->target.command.pid)
		raise(SIGTERM);
}

static int run_loop(struct session *s, struct loop *loop, struct error *error)
{
	int result = 0;

	while (!loop->stop && !result) {
		uint64_t now = tracer_now(s->tracer);
		enum stream_state state = stream_advance(s, now);

		if (now >= loop->next_losses) {
			stream_write_losses(s);
			loop->next_losses = now + LOSS_INTERVAL_NS;
		}
		if (state == STREAM_CAUGHT_UP && now >= loop->next_housekeeping) {
			keep_house(s, loop);
			loop->next_housekeeping = now + HOUSEKEEPING_INTERVAL_NS;
		}
		if (s->target.processes.count && !s->processes.by_pid.count)
			loop->stop |= target_is_gone(&s->target, s->tracer);
		result = output_flush(
			&s->output,
			(state == STREAM_CAUGHT_UP ? now : s->position) + s->to_wall_clock, error);
		if (!loop->stop && !result)
			wait_for_work(s, loop, state);
		take_signals(s, loop);
	}
	return result;
}

static int finish(struct session *s, struct error *error)
{
	uint64_t handled, now;
	int result = 0;

	if (s->armer)
		armer_stop(s->armer, s->target.description.data);
	tracer_detach(s->tracer);
	tracer_count_skipped_hooks(s->tracer);
	now = tracer_now(s->tracer);
	while (!result && stream_advance(s, now) != STREAM_CAUGHT_UP)
		result = output_flush(&s->output, 0, error);
	stream_write_losses(s);
	if (s->lost_reported[FT_STREAM_LIFECYCLE])
		deaths_handle_unannounced(s);
	handled = tracer_handled_faults(s->tracer);
	s->totals.recovered_faults = handled - MIN(handled, s->unrecovered_faults);
	stream_write(s, &(struct event){ EVENT_SUMMARY, now, .totals = &s->totals });
	return result ?: output_flush(&s->output, UINT64_MAX, error);
}

/* We can report no more, but the command is still ours to wait for and to pass SIGTERM to. */
static void outlast_command(struct session *s, struct loop *loop)
{
	armer_destroy(s->armer);
	s->armer = NULL;
	tracer_detach(s->tracer);
	run_signals_outlast(loop->signal_fd, &s->target.command);
}

static int run(struct session *s, struct loop *loop, struct error *error)
{
	struct command *command = &s->target.command;
	struct error later;
	int result;

	stream_write(s, &(struct event){ EVENT_READY, .detail = s->target.description.data });
	stream_advance(s, tracer_now(s->tracer));
	result = output_flush(&s->output, 0, error);
	if (result)
		return result;
	result = command->pid ? command_release(command, error) : 0;
	if (result) {
		command_reap(command, true);
		finish(s, &later);
		return result;
	}
	result = run_loop(s, loop, error) ?: finish(s, error);
	if (result && command->pid && !command->reaped) {
		notice("%s; no longer watching %s", error->message, command->path);
		outlast_command(s, loop);
	}
	if (!result && s->save_failed)
		return error_set(error, EIO, "not every crash was saved");
	return result;
}

int watch_run(const struct watch_options *options, int *command_status, struct error *error)
{
	CLEANUP(session_deinit) struct session s = { .options = options };
	AUTO_CLOSE int signal_fd = -1;
	int result = target_init(&s.target, &options->target, error);

	/* Nothing is created or truncated until we know that we can watch at all. */
	result = result ?: feature_check_privilege(error);
	if (!result) {
		signal_fd = run_signals_catch(error);
		vec_for_each(directory, &options->debug_directories)
			vec_push(&s.search.directories, *directory);
		result = MIN(signal_fd, 0);
	}
	if (!result && options->save_directory)
		result = crash_directory_prepare(options->save_directory, error);
	result = result ?: session_start(&s, error);
	result = result ?: output_open(&s.output, &options->output, error);
	result = result ?: run(&s, &(struct loop){ signal_fd }, error);

	*command_status = s.target.command.failure_status ?: -1;
	if (!result && s.target.command.reaped)
		*command_status = s.target.command.exit_status;
	return result;
}
