/* A watch that the user runs: it writes what happens, and ends with its target. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/wait.h"
#include "store/crash_file.h"
#include "target/run_signals.h"
#include "watch/state.h"

/* Probes do not wake us, so this is how late their events can be. */
#define POLL_MS 40
#define LOSS_INTERVAL_NS (100 * NS_PER_MS)

struct loop {
	int signal_fd;
	bool stop, target_was_gone;
	uint64_t next_losses;
};

static void check_target(struct watch *w, struct loop *loop)
{
	bool gone = target_is_gone(&w->target, w->tracing.tracer);

	/* Its last exit may be on its way to the ring, or lost. Give it one round. */
	loop->stop |= gone && loop->target_was_gone;
	loop->target_was_gone = gone;
}

/* Whether Ctrl-C ends a command is up to the command. */
static void take_signals(struct watch *w, struct loop *loop)
{
	if (!run_signals_take(loop->signal_fd, &w->target.command).ended)
		return;
	loop->stop = true;
	/* SIGTERM is blocked. While one is pending, our last writes give up on a slow reader. */
	if (!w->target.command.pid)
		kill(getpid(), SIGTERM);
}

static int run_loop(struct watch *w, struct loop *loop, struct error *error)
{
	int result = 0;

	while (!loop->stop && !result) {
		uint64_t now = tracer_now(w->tracing.tracer);
		enum stream_state state;
		int signal_fd;

		if (watch_advance(w, now, &state))
			check_target(w, loop);
		if (now >= loop->next_losses) {
			stream_write_losses(w);
			loop->next_losses = now + LOSS_INTERVAL_NS;
		}
		if (w->target.processes.count && !w->tracing.processes.by_pid.count)
			loop->stop |= target_is_gone(&w->target, w->tracing.tracer);
		if (state == STREAM_BEHIND || state == STREAM_BLOCKED)
			now = w->position;
		result = watch_flush(w, watch_wall_time(w, now), error);
		/* Signals stay pending while a crash is named, since they cancel its downloads. */
		signal_fd = w->namer.running ? -1 : loop->signal_fd;
		if (!loop->stop && !result)
			watch_wait(w, state, (int[]){ signal_fd, -1 }, POLL_MS);
		/* Only while it is pending does a signal make us give up on a stuck reader. */
		if (!result && unwritten_size(&w->unwritten) && stop_signal_is_pending())
			result = watch_flush_all(w, 0, error);
		if (signal_fd >= 0)
			take_signals(w, loop);
	}
	return result;
}

static int finish(struct watch *w, struct error *error)
{
	uint64_t handled;
	int result;

	if (w->armer) {
		armer_stop(w->armer, w->target.description.data);
		armer_list_gaps(w->armer, &w->totals.gaps);
	}
	tracer_detach(w->tracing.tracer);
	tracer_count_skipped_hooks(w->tracing.tracer);
	result = watch_drain(w, error);
	handled = tracer_handled_faults(w->tracing.tracer);
	w->totals.recovered_faults = handled - MIN(handled, w->unrecovered_faults);
	stream_write(w, &(struct event){ EVENT_SUMMARY, tracer_now(w->tracing.tracer),
					 .totals = &w->totals });
	vec_free(&w->totals.gaps);
	return result ?: watch_flush_all(w, UINT64_MAX, error);
}

/* We can report no more, but the command is still ours to wait for and to pass SIGTERM to. */
static void outlast_command(struct watch *w, struct loop *loop)
{
	armer_destroy(w->armer);
	w->armer = NULL;
	tracer_detach(w->tracing.tracer);
	run_signals_outlast(loop->signal_fd, &w->target.command);
}

static int run(struct watch *w, struct loop *loop, struct error *error)
{
	struct command *command = &w->target.command;
	struct error later;
	int result;

	/* Unless the user has chosen one, as with nice(1). */
	if (sched_getscheduler(0) == SCHED_OTHER && !getpriority(PRIO_PROCESS, 0))
		watch_raise_priority();
	namer_use_thread(&w->namer);
	stream_write(w, &(struct event){ EVENT_READY, .detail = w->target.description.data });
	stream_advance(w, tracer_now(w->tracing.tracer));
	result = watch_flush_all(w, 0, error);
	if (result)
		return result;
	result = command->pid ? command_release(command, error) : 0;
	if (result) {
		command_reap(command, true);
		finish(w, &later);
		return result;
	}
	result = run_loop(w, loop, error) ?: finish(w, error);
	if (result && command->pid && !command->reaped) {
		notice("%s; no longer watching %s", error->message, command->path);
		outlast_command(w, loop);
	}
	if (!result && w->save_failed)
		return error_set(error, EIO, "not every crash was saved");
	return result;
}

int watch_run(const struct watch_options *options, int *command_status, struct error *error)
{
	CLEANUP(watch_deinit) struct watch w = { .options = options };
	int result = target_init(&w.target, &options->target, error);
	AUTO_CLOSE int signal_fd = result ?: run_signals_catch(error);

	/* Nothing is created or truncated until we know that we can watch at all. */
	result = MIN(signal_fd, 0) ?: watch_begin(&w, error);
	if (!result && options->save_directory)
		result = crash_directory_prepare(options->save_directory, error);
	result = result ?: output_open(&w.output, &options->output, error);
	result = result ?: run(&w, &(struct loop){ signal_fd }, error);

	*command_status = w.target.command.failure_status ?: -1;
	if (!result && w.target.command.reaped)
		*command_status = w.target.command.exit_status;
	if (!result && *command_status <= 0 && options->fail_on_crash && w.totals.crashes)
		*command_status = EXIT_FAILURE;
	return result;
}
