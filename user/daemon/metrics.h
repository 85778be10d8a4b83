/* The daemon's figures, and their text for Prometheus. Any thread may use them. */
#pragma once

#include "base/map.h"
#include "export/destinations.h"
#include "store/store.h"

enum metric {
	METRIC_START_TIME,
	METRIC_WATCHING,
	METRIC_PROCESSES,
	METRIC_UNWATCHED,
	METRIC_UNHOOKED,
	METRIC_LOST_PROBES, /* these three are in the order of enum ft_stream */
	METRIC_LOST_LIFECYCLE,
	METRIC_LOST_CAPTURE,
	METRIC_NEW_GROUPS,
	METRIC_IGNORED,
	METRIC_WORKER_FAILURES,
	METRIC_UNANALYSED,
	METRIC_DROPPED,
	METRIC_UNSTORED,
	METRIC_STORE_ERRORS,
	METRIC_JOURNAL_DROPPED,
	METRIC_CONFIG_GOOD,
	METRIC_RELOADS,
	METRICS,
};

/* Each destination has these. */
enum export_metric {
	EXPORT_METRIC_CONFIGURED,
	EXPORT_METRIC_DELIVERED,
	EXPORT_METRIC_ERRORS,
	EXPORT_METRIC_DISCARDED,
	EXPORT_METRIC_WAITING, /* these two are asked of the store */
	EXPORT_METRIC_REFUSED,
	EXPORT_METRICS,
};

struct metrics {
	uint64_t values[METRICS];
	uint64_t exports[DESTINATIONS][EXPORT_METRICS];
	pthread_mutex_t lock; /* for the counts of crashes */
	uint64_t by_kind[CAUSE_KINDS];
	struct map by_program; /* from its labels, as text, to a count for each kind */
	pthread_mutex_t store_lock;
	struct store *store;
};

void metrics_init(struct metrics *metrics);
void metrics_deinit(struct metrics *metrics);
/* Once this returns, the one before is no longer in use. */
void metrics_set_store(struct metrics *metrics, struct store *store);

static inline void metrics_add(struct metrics *metrics, enum metric metric, uint64_t amount)
{
	__atomic_add_fetch(&metrics->values[metric], amount, __ATOMIC_RELAXED);
}

static inline void metrics_set(struct metrics *metrics, enum metric metric, uint64_t value)
{
	__atomic_store_n(&metrics->values[metric], value, __ATOMIC_RELAXED);
}

static inline uint64_t metrics_get(const struct metrics *metrics, enum metric metric)
{
	return __atomic_load_n(&metrics->values[metric], __ATOMIC_RELAXED);
}

static inline void metrics_add_export(struct metrics *metrics, enum destination_id id,
				      enum export_metric metric, uint64_t amount)
{
	__atomic_add_fetch(&metrics->exports[id][metric], amount, __ATOMIC_RELAXED);
}

static inline void metrics_set_export(struct metrics *metrics, enum destination_id id,
				      enum export_metric metric, uint64_t value)
{
	__atomic_store_n(&metrics->exports[id][metric], value, __ATOMIC_RELAXED);
}

void metrics_count_crash(struct metrics *metrics, const struct store_entry *entry);
void metrics_text(struct metrics *metrics, struct strbuf *out);
