/*
 * Notices CPUs that come online. When a CPU goes offline, the kernel ends its perf events for good
 * and tells nobody, so whoever has events on each CPU must open them again when it returns.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* Empty when zeroed. */
struct cpu_watch {
	int_vec fds; /* by CPU: an event that counts nothing, or -1 */
};

/*
 * Appends the CPUs that are online and need events: at the first call all of them, and later those
 * that are new or have been offline since the last call, however briefly.
 */
int cpu_watch_poll(struct cpu_watch *watch, int_vec *cpus, struct error *error);
void cpu_watch_deinit(struct cpu_watch *watch);
