/* Finds the modules of a snapshot's files: through the cache, or for a saved crash on this disk. */
#pragma once

#include "crash/captures.h"
#include "diagnose/analyse.h"
#include "target/processes.h"

/* Empty when zeroed. */
struct found_files {
	struct crash_files files;
	struct perf_map perf_map;
	VEC(struct module *) owned;
	struct file_cache *cache;
	VEC(struct cached_file *) held;
};

/* Also completes the snapshot with what only the files and their history can tell. */
void found_files_from_cache(struct found_files *found, struct file_cache *cache,
			    struct capture *capture, const struct watched *process);

/* One of the capture's files, to release; or NULL. */
struct cached_file *crash_files_acquire(struct file_cache *cache, const struct capture *capture,
					const struct watched *process,
					const struct snapshot_file *file);
/* The process's perf map in its own root, or -errno. */
int crash_files_open_perf_map(const struct snapshot *snapshot, const struct cached_file *root);
void found_files_add_perf_map(struct found_files *found, int fd);

/* The saved report supplies the names of generated code. */
void found_files_from_disk(struct found_files *found, struct debug_search *search,
			   const struct report *saved);

void found_files_deinit(struct found_files *found);
