#include "daemon/metrics.h"

#include <inttypes.h>

#include "base/lock.h"
#include "base/text.h"
#include "store/outbox.h"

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
	[METRIC_IGNORED] = { "ignored_crashes_total",
			     "Crashes that were only counted, for their kind." },
	[METRIC_WORKER_FAILURES] = { "worker_failures_total",
				     "Times that the worker died, or ran out of time or memory." },
	[METRIC_UNANALYSED] = { "unanalysed_crashes_total",
				"Crashes that got no analysis of their own with their files." },
	[METRIC_DROPPED] = { "dropped_crashes_total", "Crashes that could never be stored." },
	[METRIC_UNSTORED] = { "unstored_crashes", "Crashes that wait in memory for the store." },
	[METRIC_STORE_ERRORS] = { "store_errors_total", "Failed writes to the store." },
	[METRIC_JOURNAL_DROPPED] = { "dropped_log_entries_total",
				     "Entries for crashes that the log would not take." },
	[METRIC_CONFIG_GOOD] = { "config_last_reload_successful",
				 "Whether the configuration in use is the one that was last "
				 "read." },
	[METRIC_RELOADS] = { "config_reloads_total", "Attempts to reload the configuration." },
};

/* The fleet's also go by a name of their own, with no label. */
static const struct {
	const char *name, *fleet_name, *help;
} export_descriptions[EXPORT_METRICS] = {
	[EXPORT_METRIC_CONFIGURED] = { NULL, "fleet_configured",
				       "Whether crashes are to be sent." },
	[EXPORT_METRIC_DELIVERED] = { "exported_crashes_total", "shipped_crashes_total",
				      "Crashes that the destination has accepted." },
	[EXPORT_METRIC_ERRORS] = { "export_errors_total", "fleet_errors_total",
				   "Attempts to send that failed, and will be made again." },
	[EXPORT_METRIC_DISCARDED] = { "export_discarded_crashes_total", NULL,
				      "Those of the exported crashes that had to be discarded." },
	[EXPORT_METRIC_WAITING] = { "export_waiting_crashes", "outbox_crashes",
				    "Crashes that the destination has yet to get." },
	[EXPORT_METRIC_REFUSED] = { "export_refused_crashes", "outbox_refused_crashes",
				    "Those of the waiting crashes that it has refused." },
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
	count = map_get(programs, labels.data, labels.size)
			?: must_calloc(CAUSE_KINDS, sizeof(*count));
	map_put(programs, labels.data, labels.size, count);
	count[entry->kind] += entry->meta.count;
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
}

static void put_programs(struct metrics *metrics, struct strbuf *out)
{
	HOLD(&metrics->lock);
	const char *help = "Crashes, by program and service; those past the first 100 are (other).";
	const char *kind_help = "The same, by the kind of their cause too.";
	AUTO_STRBUF by_kind = {};
	AUTO_ARENA arena = {};

	map_for_each(entry, &metrics->by_program) {
		const char *labels = arena_copy(&arena, entry->key, entry->key_size);
		const uint64_t *counts = entry->value;
		uint64_t total = 0;

		for (enum cause_kind kind = 0; kind < CAUSE_KINDS; total += counts[kind++]) {
			if (!counts[kind])
				continue;
			put_series(&by_kind, "program_crashes_by_kind_total", kind_help,
				   arena_printf(&arena, "%s,kind=\"%s\"", labels,
						cause_kind_name(kind)),
				   counts[kind]);
			kind_help = NULL;
		}
		put_series(out, "program_crashes_total", help, labels, total);
		help = NULL;
	}
	strbuf_put(out, by_kind.data, by_kind.size);
}

static uint64_t export_value(const struct metrics *metrics, enum destination_id id,
			     enum export_metric metric)
{
	return __atomic_load_n(&metrics->exports[id][metric], __ATOMIC_RELAXED);
}

static void put_export_metric(const struct metrics *metrics, enum export_metric metric,
			      struct strbuf *out)
{
	const char *name = export_descriptions[metric].name,
		   *help = export_descriptions[metric].help;

	if (export_descriptions[metric].fleet_name)
		put_series(out, export_descriptions[metric].fleet_name, help, NULL,
			   export_value(metrics, DESTINATION_FLEET, metric));
	for (enum destination_id id = 0; name && id < DESTINATIONS; id++) {
		AUTO_FREE char *label =
			must_printf("destination=\"%s\"", destination_types[id].name);

		if (!export_value(metrics, id, EXPORT_METRIC_CONFIGURED))
			continue;
		put_series(out, name, help, label, export_value(metrics, id, metric));
		help = NULL;
	}
}

/* With store_lock held. */
static void put_queues(struct metrics *metrics, struct strbuf *out)
{
	for (enum destination_id id = 0; id < DESTINATIONS; id++) {
		struct outbox outbox = { .store = metrics->store,
					 .exporter = destination_types[id].name };
		uint64_t waiting = 0, refused = 0;

		if (export_value(metrics, id, EXPORT_METRIC_CONFIGURED) &&
		    !outbox_count(&outbox, &waiting, &refused))
			return;
		metrics_set_export(metrics, id, EXPORT_METRIC_WAITING, waiting);
		metrics_set_export(metrics, id, EXPORT_METRIC_REFUSED, refused);
	}
	put_export_metric(metrics, EXPORT_METRIC_WAITING, out);
	put_export_metric(metrics, EXPORT_METRIC_REFUSED, out);
}

static void put_store(struct metrics *metrics, struct strbuf *out)
{
	HOLD(&metrics->store_lock);
	struct store_figures figures;

	if (!metrics->store)
		return;
	figures = store_figures(metrics->store);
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
	put_queues(metrics, out);
}

void metrics_text(struct metrics *metrics, struct strbuf *out)
{
	put_series(out, "build_info", "The daemon's version.", "version=\"" FAULTTRACE_VERSION "\"",
		   1);
	put_crashes(metrics, out);
	put_programs(metrics, out);
	for (enum metric metric = 0; metric < METRICS; metric++)
		put_series(out, descriptions[metric].name, descriptions[metric].help,
			   descriptions[metric].labels, metrics_get(metrics, metric));
	for (enum export_metric metric = 0; metric < EXPORT_METRIC_WAITING; metric++)
		put_export_metric(metrics, metric, out);
	put_store(metrics, out);
}
