/* The store's record of the crashes that it lacks, so that a reader can say so. */
#pragma once

#include "model/crash_query.h"
#include "store/store.h"

/* Inside a transaction. Evictions of the same hour share a row, and the oldest rows are dropped. */
void gaps_record(struct db *db, struct crash_gap gap);

/* Before store_maintain(): pinned hooks watched while the daemon was down, but for so many. */
void gaps_mark_pinned(struct store *store, uint64_t lost_crashes);

/* Adds those that overlap the filter's times, oldest first. */
void gaps_read(struct db *db, const struct crash_filter *filter, bool daemon_is_running,
	       struct crash_groups *groups);

/* The last time that a daemon is known to have been watching, or 0. */
uint64_t gaps_watched_until(struct db *db);
