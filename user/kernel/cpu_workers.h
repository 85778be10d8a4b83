/*
 * A thread for each CPU that handles that CPU's records from a perf event array.
 *
 * The threads run at real-time priority where we may, so the one that is woken takes the CPU from
 * the process that caused the record, and is done before that process goes on. A single thread
 * would race it, and lose now and then to a process that lives for a millisecond.
 */
#pragma once

#include "base/error.h"

struct cpu_workers;

typedef void cpu_worker_fn(void *context, const void *record, size_t size);

int cpu_workers_start(int map_fd, cpu_worker_fn *handle, void *context,
		      struct cpu_workers **workers, struct error *error);
void cpu_workers_stop(struct cpu_workers *workers);
