/* Counts a target's events until it ends, its time is up or we are interrupted. It needs no BPF. */
#pragma once

#include "stat/counter_events.h"
#include "target/timed_run.h"

struct counting_options {
	struct timed_options run;
	counter_event_vec events;
	bool events_named; /* by the user, so that it is a failure to lack one */
	uint64_t interval; /* in ns, or 0 */
};

/* As watch_run(). */
int counting_run(const struct counting_options *options, int *command_status, struct error *error);
