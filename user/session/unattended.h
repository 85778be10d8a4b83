/*
 * A watch that nobody is looking at. It writes nothing and parses no file for a report: probes stay
 * in the kernel's history, and each possible crash is handed over as a parcel. A watched cgroup
 * that is removed and made again, as a service's is at each restart, is followed by its path.
 */
#pragma once

#include "session/parcel.h"
#include "session/watch.h"

typedef void death_fn(void *context, struct parcel *parcel);

struct unattended_counts {
	uint64_t lost[FT_STREAM_CONTROL];
	uint64_t unwatched, processes;
};

struct unattended;

/* Of the options, only the target, specs, history and crash buffer count. They must outlive it. */
int unattended_start(const struct watch_options *options, death_fn *on_death, void *context,
		     struct unattended **watch, struct error *error);

/* Does what there is to do, then waits for more, for fd to be readable, or for a second. */
void unattended_step(struct unattended *watch, int fd);
struct unattended_counts unattended_counts(const struct unattended *watch);

/*
 * Hands over the deaths that are still in the streams, and ends the watch. A successor, which is
 * already running, then leaves out the deaths that both have seen. Returns the last counts.
 */
struct unattended_counts unattended_stop(struct unattended *watch, struct unattended *successor);
