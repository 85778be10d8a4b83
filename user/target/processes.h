/*
 * What we remember of each watched process: what it is running, which files it has loaded, and its
 * last events. It is kept from the lifecycle stream, and from /proc for what came before that or
 * was missed. It belongs to the main thread.
 */
#pragma once

#include "base/map.h"
#include "model/snapshot.h"
#include "target/code_map.h"

#define NOT_HOOKED UINT64_MAX

/* One process, from its fork or exec to its next exec or its exit. */
struct watched {
	pid_t pid;
	char comm[COMM_SIZE];
	uint64_t start_time; /* of its program, in ns since 1970 */
	struct arena arena;
	const char *exe;
	string_vec argv;
	struct cached_file *root; /* or NULL */
	cached_mapping_vec files; /* all that it has loaded; start is 0 if it is not known */
	uint64_t hooked_at; /* for a forked one: when its fatal hooks were armed, or NOT_HOOKED */
	bool oom_killed;
	kept_event_vec events; /* these outlast an exec */

	/* For a table that keeps the past: see process_history.h. */
	uint64_t since, until;	 /* in the kernel's time */
	struct watched *earlier; /* with the same pid */
	struct code_map code;
	bool doubted; /* it may have code that we did not hear of */
	uint64_t next_reading;
	void *user; /* the reader's, to free in on_forget */
};

struct processes {
	struct tracer *tracer;
	struct file_cache *cache;
	size_t history_size;
	uint64_t to_wall_clock; /* added to the kernel's times */
	struct map by_pid;	/* the latest with each */

	bool keeps_past; /* a process stays after its exec or its end, with where it had code */
	void (*on_forget)(void *context, struct watched *process);
	void *context;
	uint64_t lost; /* lifecycle records, when that was last looked at */
};

void processes_deinit(struct processes *table);
struct watched *processes_find(const struct processes *table, pid_t pid);

/* Each of these ends any process with that pid. since may be 0, for one that was always there. */
struct watched *processes_add(struct processes *table, pid_t pid, uint64_t since);
struct watched *processes_add_from_proc(struct processes *table, pid_t pid, uint64_t since);
void processes_end(struct processes *table, pid_t pid, uint64_t time);
/* Takes a process out of a table that keeps no past, for the caller to free. */
struct watched *processes_take(struct processes *table, pid_t pid);
/* Frees a process that is no longer in by_pid, and all that came before it. */
void processes_free(struct processes *table, struct watched *process);

/* Takes a lifecycle record, and returns its process unless that left. An exit does not end it. */
struct watched *processes_apply(struct processes *table, const struct record *record);

void processes_remember(struct processes *table, struct watched *process,
			const struct event *event);

/* Who last sent the process a signal. */
struct sender watched_sender(const struct watched *process, int signal);
