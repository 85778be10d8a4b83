/*
 * Keeps the right probes attached to the right processes.
 *
 * The calls that describe a process only change what is wanted; usdt_engine_sync() then makes it
 * so. A process that forks, execs and exits between two syncs therefore costs nothing. The engine
 * belongs to one thread, and reports by `armed` and `disarmed` events with no time set.
 */
#pragma once

#include "usdt/selection.h"

/* As a pid: every process that maps the file. */
#define ALL_PROCESSES 0

struct usdt_engine;

typedef void usdt_report_fn(void *context, const struct event *event);

/* What a hit runs, by each kind of link. `multi` is -1 where the kernel has none of that kind. */
struct usdt_programs {
	int multi, event;
};

/* With no programs, it uses the tracer's. Others count each hit, and are never armed by default. */
struct usdt_engine *usdt_engine_create(struct usdt_registry *registry, const probe_spec_vec *specs,
				       const struct usdt_programs *programs, usdt_report_fn *report,
				       void *context);
void usdt_engine_destroy(struct usdt_engine *engine);
struct usdt_selection *usdt_engine_selection(struct usdt_engine *engine);

/* The kernel's time of what the next calls describe. Until it is set, no gap is counted. */
void usdt_engine_set_time(struct usdt_engine *engine, uint64_t time);

/* A file that a process has mapped; or, with `expected`, will map after its next exec. */
void usdt_engine_add_file(struct usdt_engine *engine, pid_t pid, struct usdt_file *file, int fd,
			  bool expected);
void usdt_engine_fork(struct usdt_engine *engine, pid_t parent, pid_t child);
/* The kernel side counts the hits of a new process as lost, until the sync after this. */
void usdt_engine_add_child(struct usdt_engine *engine, pid_t pid);
/* Answers FT_HELD: arms the process at once, and lets it go on. */
void usdt_engine_held(struct usdt_engine *engine, pid_t pid);
void usdt_engine_exec(struct usdt_engine *engine, const struct ft_exec *exec);
/* The thread that the process's probes are attached through has exited. */
void usdt_engine_anchor_exit(struct usdt_engine *engine, pid_t pid, pid_t tid);
void usdt_engine_exit(struct usdt_engine *engine, pid_t pid);
/* For a process that lives on, and is no longer watched. */
void usdt_engine_remove(struct usdt_engine *engine, pid_t pid);
/* Removes the processes that the kernel side no longer watches. */
void usdt_engine_prune(struct usdt_engine *engine);

/* Disarms a probe everywhere, for good. */
void usdt_engine_disarm(struct usdt_engine *engine, struct usdt_probe *probe, const char *reason);

/* Returns 0 or, if a link could not be made, -errno. *again asks for another call soon. */
int usdt_engine_sync(struct usdt_engine *engine, bool *again, struct error *error);

/* Appends the gaps so far. Their paths are the engine's. */
void usdt_engine_list_gaps(struct usdt_engine *engine, arming_gaps_vec *gaps);
