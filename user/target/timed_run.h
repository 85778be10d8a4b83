/*
 * What a profile and a count have in common: a target that is measured until it ends, its time is
 * up or we are interrupted, and a place for the result. A command is never ended for us.
 */
#pragma once

#include <poll.h>

#include "render/output.h"
#include "target/target.h"

struct timed_options {
	struct target_options target;
	struct output_options output;
	uint64_t duration; /* in ns; 0 for no limit */
};

struct timed_run {
	const struct timed_options *options;
	struct target target;
	struct output output;
	int signal_fd;
	uint64_t start; /* CLOCK_MONOTONIC */
	bool released, interrupted, over;
};

/* Checks the target and prepares its command. Call timed_run_end() even on failure. */
int timed_run_init(struct timed_run *run, const struct timed_options *options, struct error *error);

/* Starts the clock and the command. */
int timed_run_start(struct timed_run *run, struct error *error);
uint64_t timed_run_elapsed(const struct timed_run *run);

/* Waits for at most two descriptors, but no later than `until` after the start. May set `over`. */
void timed_run_wait(struct timed_run *run, const struct pollfd *fds, size_t count, uint64_t until);

/*
 * Closes the output, waits for a command that is still running, and frees all. Returns the
 * command's status, as watch_run() gives it, for a run that came to `result`.
 */
int timed_run_end(struct timed_run *run, int result, const struct error *error);
