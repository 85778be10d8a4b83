/*
 * The daemon's watch. It writes nothing and parses no file for a report: probes stay
 * in the kernel's history, and each possible crash is handed over as a job. A watched cgroup
 * that is removed and made again, as a service's is at each restart, is followed by its path.
 */
#pragma once

#include "crash/crash_job.h"
#include "watch/pins.h"
#include "watch/watch.h"

typedef void death_fn(void *context, struct crash_job *job);

struct watch_counts {
	uint64_t lost[FT_STREAM_CONTROL];
	uint64_t unwatched, unhooked, processes;
};

struct watch;

/* The options must outlive it. No death is handed over before its first step. */
int watch_start(const struct watch_options *options, death_fn *on_death, void *context,
		struct watch **watch, struct error *error);

/* Does what there is to do, then waits for more, for fd to be readable, or for a second. */
void watch_step(struct watch *watch, int fd);
struct watch_counts watch_counts(const struct watch *watch);

/*
 * Hands over the deaths that are still in the streams, and ends the watch. A successor, which is
 * already running, then leaves out the deaths that both have seen. With none, pinned hooks stay on.
 * Returns the last counts.
 */
struct watch_counts watch_stop(struct watch *watch, struct watch *successor);
