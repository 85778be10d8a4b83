#include "target/timed_run.h"

#include <assert.h>

#include "base/clock.h"
#include "proc/process.h"
#include "target/run_signals.h"

#define MAX_WAITED 2
#define INTERRUPTED_GRACE_MS 200

int timed_run_init(struct timed_run *run, const struct timed_options *options, struct error *error)
{
	bool launches = options->target.command.argv;
	int result = 0;

	*run = (struct timed_run){ options, .target.command.channel = -1, .signal_fd = -1 };
	/* A command must not inherit our limit on open files, and many cgroups need it. */
	if (launches)
		result = target_init(&run->target, &options->target, error);
	if (result)
		return result;
	run->signal_fd = run_signals_catch(error);
	if (run->signal_fd < 0)
		return run->signal_fd;
	return launches ? 0 : target_init(&run->target, &options->target, error);
}

int timed_run_start(struct timed_run *run, struct error *error)
{
	struct command *command = &run->target.command;
	int result;

	run->start = monotonic_ns();
	run->released = command->pid;
	result = command->pid ? command_release(command, error) : 0;
	if (result)
		command_reap(command, true);
	return result;
}

uint64_t timed_run_elapsed(const struct timed_run *run)
{
	return monotonic_ns() - run->start;
}

void timed_run_wait(struct timed_run *run, const struct pollfd *fds, size_t count, uint64_t until)
{
	uint64_t limit = run->options->duration ?: UINT64_MAX, elapsed = timed_run_elapsed(run);
	uint64_t wait = MAX(MIN(until, limit), elapsed) - elapsed;
	struct pollfd all[1 + MAX_WAITED] = { { run->signal_fd, POLLIN } };
	struct timespec timeout = { (time_t)(wait / NS_PER_SECOND), (long)(wait % NS_PER_SECOND) };
	struct run_signals signals = {};

	assert(count <= MAX_WAITED);
	for (size_t i = 0; i < count; i++)
		all[1 + i] = fds[i];
	if (ppoll(all, 1 + count, &timeout, NULL) > 0 && all[0].revents)
		signals = run_signals_take(run->signal_fd, &run->target.command);
	run->interrupted |= signals.interrupted;
	run->over |= signals.ended || signals.interrupted || timed_run_elapsed(run) >= limit;
}

static void outlast_command(struct timed_run *run, int result, const struct error *error)
{
	struct command *command = &run->target.command;

	if (!run->released || command->reaped ||
	    process_has_ended(command->pid, run->interrupted ? INTERRUPTED_GRACE_MS : 0)) {
		command_reap(command, run->released);
		return;
	}
	notice("%s; waiting for %s (pid %d) to end", result ? error->message : "done",
	       command->path, command->pid);
	/* Whoever reads our output need not wait too. */
	if (!run->options->output.path && run->options->output.default_fd == STDOUT_FILENO)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	run_signals_outlast(run->signal_fd, command);
}

int timed_run_end(struct timed_run *run, int result, const struct error *error)
{
	const struct command *command = &run->target.command;
	int status;

	output_close(&run->output);
	outlast_command(run, result, error);
	status = !result && command->reaped ? command->exit_status : command->failure_status ?: -1;
	close_fd(&run->signal_fd);
	target_deinit(&run->target);
	return status;
}
