/* What the users of perf_event_open() share. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/vec.h"

/* Sets the size of attr, and adds close-on-exec to flags. Returns a descriptor or -errno. */
int perf_event_create(struct perf_event_attr attr, int target, int cpu, unsigned long flags);

/* Adds the remedy, if there is one, for the -errno that it gave. */
void perf_event_hint(struct error *error, int result);

/* Appends the numbers of the CPUs that are online, in order. */
int cpus_list_online(int_vec *cpus, struct error *error);
