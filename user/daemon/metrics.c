#include "daemon/metrics.h"

#include <inttypes.h>

#include "base/lock.h"
#include "base/text.h"
#include "export/clickhouse_exporter.h"

#define MAX_PROGRAMS 100
#define MAX_LABEL_BYTES 64
#define OTHER_PROGRAMS "exe=\"(other)\",unit=\"(other)\""

/* One with no help is another series of the one before it. A name that ends in _total counts. */
static const struct {
	const char *name, *help, *labels;
} descriptions[METRICS] = {
	[METRIC_START_TIME] = { "start_time_seconds", "When the daemon started, since 1970." },
	[METRIC_WATCHING] = { "watching", "Whether the target is being watched." },
	[METRIC_PROCESSES] = { "watched_processes", "Processes that are being watched." },
	[METRIC_UNWATCHED] = { "unwatched_processes_total",
			       "Processes that were not watched, for lack of room in the table." },
	[METRIC_UNHOOKED] = { "unhooked_exits_total",
			      "Failing exits too soon after a fork to tell if they were crashes." },
	[METRIC_LOST_PROBES] = { "lost_records_total", "Records that the kernel had no room for.",
				 "stream=\"probes\"" },
	[METRIC_LOST_LIFECYCLE] = { "lost_records_total", NULL, "stream=\"lifecycle\"" },
	[METRIC_LOST_CAPTURE] = { "lost_records_total", NULL, "stream=\"crashes\"" },
	[METRIC_NEW_GROUPS] = { "new_groups_total", "Signatures that were new to the store." },
	[METRIC_WORKER_FAILURES] = { "worker_failures_total",
				     "Times that the worker died, or ran out of time or memory." },
	[METRIC_UNANALYSED] = { "unanalysed_crashes_total",
				"Crashes that got no analysis of their own with their files." },
	[METRIC_DROPPED] = { "dropped_crashes_total", "Crashes that could never be stored." },
	[METRIC_UNSTORED] = { "unstored_crashes", "Crashes that wait in memory for the store." },
	[METRIC_STORE_ERRORS] = { "store_errors_total", "Failed writes to the store." },
	[METRIC_JOURNAL_DROPPED] = { "dropped_log_entries_total",
				     "Entries for crashes that the log would not take." },
	[METRIC_FLEET_CONFIGURED] = { "fleet_configured", "Whether crashes are to be shipped." },
	[METRIC_SHIPPED] = { "shipped_crashes_total", "Crashes that the fleet has accepted." },
	[METRIC_FLEET_ERRORS] = { "fleet_errors_total", "Failed attempts to ship a batch." },
	[METRIC_CONFIG_GOOD] = { "config_last_reload_successful",
				 "Whether the configuration in use is the one that was last "
				 "read." },
	[METRIC_RELOADS] = { "config_reloads_total", "Attempts to reload the configuration." },
};

void metrics_init(struct metrics *metrics)
{
	*metrics = (struct metrics){ .values[METRIC_START_TIME] = time(NULL) };
	pthread_mutex_init(&metrics->lock, NULL);
	pthread_mutex_init(&metrics->store_lock, NULL);
}

void metrics_deinit(struct metrics *metrics)
{
	map_for_each(entry, &metrics->by_program)
		free(entry->value);
	map_deinit(&metrics->by_program);
}

void metrics_set_store(struct metrics *metrics, struct store *store)
{
	HOLD(&metrics->store_lock);

	metrics->store = store;
}

static void put_label(struct strbuf *out, const char *name, const char *value, size_t size)
{
	AUTO_STRBUF text = {};

	text_escape(&text, value, MIN(size, MAX_LABEL_BYTES));
	strbuf_printf(out, "%s%s=\"", out->size ? "," : "", name);
	for (size_t i = 0; i < text.size; i++) {
		if (text.data[i] == '"' || text.data[i] == '\\')
			strbuf_putc(out, '\\');
		strbuf_putc(out, text.data[i]);
	}
	strbuf_putc(out, '"');
}

/* Scopes, and the instances of a template, have names that are new each time. */
static void put_program(struct strbuf *labels, const struct store_entry *entry)
{
	const char *unit = matches_any(entry->meta.unit, "*.service") ? entry->meta.unit : "";
	AUTO_FREE char *template = must_printf("%.*s@.service", (int)strcspn(unit, "@"), unit);
	const char *exe = base_name(entry->exe ?: "");

	unit = strchr(unit, '@') ? template : unit;
	put_label(labels, "exe", exe, strlen(exe));
	put_label(labels, "unit", unit, strlen(unit));
}

void metrics_count_crash(struct metrics *metrics, const struct store_entry *entry)
{
	HOLD(&metrics->lock);
	struct map *programs = &metrics->by_program;
	AUTO_STRBUF labels = {};
	uint64_t *count;

	put_program(&labels, entry);
	if (programs->count >= MAX_PROGRAMS && !map_get(programs, labels.data, labels.size)) {
		labels.size = 0;
		strbuf_puts(&labels, OTHER_PROGRAMS);
	}
	count = map_get(programs, labels.data, labels.size) ?: must_calloc(1, sizeof(*count));
	map_put(programs, labels.data, labels.size, count);
	*count += entry->meta.count;
	metrics->by_kind[entry->kind] += entry->meta.count;
}

static void put_series(struct strbuf *out, const char *name, const char *help, const char *labels,
		       uint64_t value)
{
	if (help)
		strbuf_printf(out, "# HELP faulttrace_%s %s\n# TYPE faulttrace_%s %s\n", name, help,
			      name, matches_any(name, "*_total") ? "counter" : "gauge");
	strbuf_printf(out, "faulttrace_%s%s%s%s %" PRIu64 "\n", name, labels ? "{" : "",
		      labels ?: "", labels ? "}" : "", value);
}

/* Every kind is there from the start, so that increase() sees its first crash. */
static void put_crashes(struct metrics *metrics, struct strbuf *out)
{
	HOLD(&metrics->lock);
	const char *help = "Crashes, by the kind of their cause.";
	AUTO_ARENA arena = {};

	for (enum cause_kind kind = 0; kind < CAUSE_KINDS; kind++, help = NULL)
		put_series(out, "crashes_total", help,
			   arena_printf(&arena, "kind=\"%s\"", cause_kind_name(kind)),
			   metrics->by_kind[kind]);
	help = "Crashes, by program and service; those past the first 100 are (other).";
	map_for_each(entry, &metrics->by_program) {
		put_series(out, "program_crashes_total", help,
			   arena_copy(&arena, entry->key, entry->key_size),
			   *(uint64_t *)entry->value);
		help = NULL;
	}
}

static void put_store(struct metrics *metrics, struct strbuf *out)
{
	HOLD(&metrics->store_lock);
	bool fleet = metrics_get(metrics, METRIC_FLEET_CONFIGURED);
	struct store_figures figures;

	if (!metrics->store)
		return;
	figures = store_figures(metrics->store, fleet ? CLICKHOUSE_EXPORTER : NULL);
	put_series(out, "store_bytes", "The size of the store's files.", NULL, figures.bytes);
	put_series(out, "store_max_bytes", "The cap on that.", NULL, figures.max_size);
	put_series(out, "store_removals_total",
		   "Times that the store was removed under the daemon.", NULL, figures.removals);
	if (!figures.counted)
		return;
	put_series(out, "store_groups", "Signatures in the store.", NULL, figures.groups);
	put_series(out, "store_crashes", "Crashes that the store counts.", NULL, figures.crashes);
	put_series(out, "evicted_crashes_total", "Crashes that the store has forgotten, for room.",
		   NULL, figures.evicted);
	put_series(out, "evicted_unshipped_crashes_total", "Those of them that were never shipped.",
		   NULL, figures.evicted_unshipped);
	put_series(out, "outbox_crashes", "Crashes that the fleet has yet to get.", NULL,
		   figures.unshipped);
	put_series(out, "outbox_refused_crashes", "Those of them that it has refused.", NULL,
		   figures.refused);
}

void metrics_text(struct metrics *metrics, struct strbuf *out)
{
	put_series(out, "build_info", "The daemon's version.", "version=\"" FAULTTRACE_VERSION "\"",
		   1);
	put_crashes(metrics, out);
	for (enum metric metric = 0; metric < METRICS; metric++)
		put_series(out, descriptions[metric].name, descriptions[metric].help,
			   descriptions[metric].labels, metrics_get(metrics, metric));
	put_store(metrics, out);
}
