/*
 * The directory of debug files that came from debuginfod. Only root can open it: the worker is
 * handed descriptors. Nothing here reads a file. The functions return 0, a descriptor, or -errno.
 */
#pragma once

#include "base/error.h"

#define DEBUG_CACHE_DEFAULT_PATH "/var/cache/faulttrace"

/* A file on its way into the cache. */
struct debug_cache_file {
	int fd;
	uint64_t room; /* the most that may be written to it */
	char *path, *final_path;
};

/* Changes nothing. Fails if a cache could not be kept there, or not safely. */
int debug_cache_check(const char *directory, struct error *error);

/* Counts as a use of the file. */
int debug_cache_open(const char *directory, const char *build_id);
void debug_cache_remove(const char *directory, const char *build_id);

/* Makes room for a file, by removing those that were used longest ago. Deinit it in any case. */
int debug_cache_file_init(struct debug_cache_file *file, const char *directory,
			  const char *build_id, struct error *error);
int debug_cache_file_commit(struct debug_cache_file *file, struct error *error);
/* Removes it, unless it was committed. */
void debug_cache_file_deinit(struct debug_cache_file *file);
