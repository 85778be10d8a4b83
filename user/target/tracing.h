/*
 * The start-up that a watch, a profile and a D script share: the kernel side, the cache of the
 * targets' files with the threads that open them, and the table of processes.
 */
#pragma once

#include "kernel/cpu_workers.h"
#include "target/processes.h"
#include "target/target.h"

/* Empty when zeroed. It must not move once it has started. */
struct tracing {
	struct debug_search search;
	struct tracer *tracer;
	struct file_cache *cache;
	struct fatal_hooks *hooks; /* or NULL */
	struct cpu_workers *openers;
	struct processes processes;
};

/* Loads and attaches the hooks, with no process watched yet. Deinitialise it even on failure. */
int tracing_start(struct tracing *tracing, const struct tracer_options *options,
		  const string_vec *debug_directories, struct error *error);
void tracing_deinit(struct tracing *tracing);

/* As target_enrol(), and reads the new processes, but for a launched command, into the table. */
int tracing_enrol(struct tracing *tracing, const struct target *target, int_vec *added,
		  struct error *error);

/* Brings processes.to_wall_clock up to date. Only a step of the clock moves it, to keep order. */
void tracing_follow_wall_clock(struct tracing *tracing);
/* Arms the fatal hooks of processes that were forked, and lets go of those that have ended. */
void tracing_follow_hooks(struct tracing *tracing);
/* Whether a forked process that exited then may have passed a fatal hook before it was armed. */
bool tracing_may_have_missed_hook(const struct tracing *tracing, const struct watched *process,
				  uint64_t exit_time);
