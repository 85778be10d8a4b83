/*
 * The counters of one group: some threads with all that they go on to start, a cgroup, or the
 * host. The kernel needs one for each event on each thread or CPU, and these add them up.
 */
#pragma once

#include "stat/counter_events.h"

struct counter_reading {
	uint64_t value;
	uint64_t enabled, running; /* ns that the group ran, and that it had a counter for */
};

/* Set the first member and zero the rest. */
struct counters {
	const counter_event_vec *events;
	int_vec fds;	  /* for each thread or CPU, one for each event or -1 */
	int_vec exit_fds; /* for each thread, one that hangs up once all that it counts has ended */
	int_vec cpus;	  /* for each CPU in fds, its number */
	VEC(struct counter_reading) replaced; /* for each event, the total of closed descriptors */
	size_t exited;
	int exit_cpu;
	void *exit_page;
};

/*
 * These return 0 or -errno, and add nothing on failure. A thread that is
 * counted from its exec is a command of ours, and has no part in counters_exit_fd().
 */
int counters_add_thread(struct counters *counters, pid_t tid, bool from_exec);
/* cgroup_fd is -1 for all that runs there. It replaces any counters on that CPU, and keeps their
 * counts. */
int counters_add_cpu(struct counters *counters, int cpu, int cgroup_fd);

/* Leaves them empty, to be used again. */
void counters_close(struct counters *counters);

/* The total so far of the event with that index. */
int counters_read(const struct counters *counters, size_t event, struct counter_reading *reading);

/* A descriptor that hangs up before or when the last thread ends; -1 once it has. */
int counters_exit_fd(struct counters *counters);
