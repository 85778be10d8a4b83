/*
 * One request to a debuginfod server. libdebuginfod will not do for the daemon: it takes its
 * settings only from the environment, and puts no bound on the size of its cache.
 */
#pragma once

#include "daemon/debug_cache.h"

/* Fails if the library that downloads need cannot be had. */
int debug_download_check(struct error *error);

/*
 * Writes a build's debug file. No error quotes the URL, which may hold a secret. It returns:
 * -ENOENT if the server lacks the file; -EHOSTUNREACH if it is away, or too slow;
 * -ECANCELED soon after another thread has set *cancelled; or another -errno.
 */
int debug_download(const char *url, const char *build_id, const struct debug_cache_file *file,
		   const bool *cancelled, struct error *error);
