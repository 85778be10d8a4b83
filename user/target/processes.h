/*
 * What we remember of each watched process, as of the point that the timeline has reached: what it
 * is running, which files it has loaded, and its last events. It belongs to the main thread.
 */
#pragma once

#include "base/map.h"
#include "model/snapshot.h"
#include "target/file_cache.h"

struct watched {
	pid_t pid;
	char comm[COMM_SIZE];
	uint64_t start_time;
	kept_event_vec events;

	/* These are replaced by an exec. */
	struct arena arena;
	const char *exe;
	string_vec argv;
	struct cached_file *root;
	cached_mapping_vec files; /* all that it has loaded; start is 0 if it is not known */
	struct oom_kill oom;
};

/* Set the first two members and zero the rest. */
struct processes {
	struct file_cache *cache;
	size_t history_size;
	struct map by_pid;
};

void processes_deinit(struct processes *table);
struct watched *processes_find(const struct processes *table, pid_t pid);
void processes_remove(struct processes *table, pid_t pid);

/* Each of these replaces any process with that pid. */
struct watched *processes_add(struct processes *table, pid_t pid);
struct watched *processes_add_from_proc(struct processes *table, pid_t pid);
struct watched *processes_fork(struct processes *table, const struct event *fork);

void processes_exec(struct processes *table, struct watched *process, const struct event *exec,
		    const struct ft_file_id *root);
/* path is NULL if the record has none. */
void processes_map_file(struct processes *table, struct watched *process,
			const struct ft_mapped *record, const char *path);
void processes_remember(struct processes *table, struct watched *process,
			const struct event *event);

/* Who last sent the process a signal. */
struct sender watched_sender(const struct watched *process, int signal);
