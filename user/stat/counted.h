/* The things in a target that are counted apart: each process or cgroup, its command, or the host.
 */
#pragma once

#include "model/event.h"
#include "stat/counters.h"
#include "target/target.h"

struct subject {
	char *title;
	const struct cgroup *cgroup; /* or NULL */
	pid_t pid;		     /* or 0 */
	char comm[COMM_SIZE];
	struct counters counters;
	struct counter_reading *reported; /* for each event, its reading when last shown */
	bool ended, finished;		  /* the second, once its last counts have been shown */
};

typedef VEC(struct subject) subject_vec;

/* They count from now on, or a command from its exec. Close them even on failure. */
int subjects_open(subject_vec *subjects, const struct target *target,
		  const counter_event_vec *events, const bool *supported, struct error *error);
void subjects_close(subject_vec *subjects);
