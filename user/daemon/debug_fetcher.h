/*
 * Gets debug files from debuginfod for the worker, which has no network. A thread downloads them
 * into the cache, one at a time. A crash waits for that only briefly; the download goes on without
 * it, for the crashes that follow. What could not be had is not asked for again for a while.
 */
#pragma once

#include "daemon/worker.h"

struct debug_fetcher;

/* Changes nothing. Fails if the options name servers that could not be used. */
int debug_fetcher_check(const struct worker_options *options, struct error *error);

/* Destroy it even if this fails. */
int debug_fetcher_start(struct debug_fetcher **fetcher, struct error *error);
/* Copies what it needs, and forgets all failures. */
void debug_fetcher_configure(struct debug_fetcher *fetcher, const struct worker_options *options);
/* Ends all waits and downloads for good. What is in the cache can still be opened. */
void debug_fetcher_stop(struct debug_fetcher *fetcher);
void debug_fetcher_destroy(struct debug_fetcher *fetcher);

/*
 * Returns a descriptor, or: -ENOENT if no server has the file; -EINPROGRESS if it is not here yet;
 * -EIO if it could not be had. build_id may be any text.
 */
int debug_fetcher_open(struct debug_fetcher *fetcher, const char *build_id);
/* Throws away a file that proved to be of no use. */
void debug_fetcher_reject(struct debug_fetcher *fetcher, const char *build_id);
/* Whether, since the last call, it has become worth asking again for a file that was not given. */
bool debug_fetcher_has_news(struct debug_fetcher *fetcher);
