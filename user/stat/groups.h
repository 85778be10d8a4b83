/* The parts of a target that get counts of their own: a process, cgroup, command or the host. */
#pragma once

#include "model/event.h"
#include "stat/counters.h"
#include "target/target.h"

struct counted_group {
	char *title;
	const struct cgroup *cgroup; /* or NULL */
	pid_t pid;		     /* or 0 */
	char comm[COMM_SIZE];
	struct counters counters;
	struct counter_reading *reported; /* for each event, its reading when last shown */
	bool ended, finished;		  /* the second, once its last counts have been shown */
};

typedef VEC(struct counted_group) counted_group_vec;

/*
 * They count from now on, or a command from its exec. Those of cgroups and of the host count only
 * on the CPUs that are then added. Close them even on failure.
 */
int counted_groups_open(counted_group_vec *groups, const struct target *target,
			const counter_event_vec *events, struct error *error);
int counted_groups_add_cpus(counted_group_vec *groups, const int_vec *cpus, struct error *error);
void counted_groups_close(counted_group_vec *groups);
