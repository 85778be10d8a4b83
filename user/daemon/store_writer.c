#include "daemon/store_writer.h"

#include "base/clock.h"
#include "base/text.h"
#include "daemon/journal.h"
#include "daemon/task.h"
#include "model/labels.h"
#include "store/retention.h"
#include "store/spool.h"

#define MAX_QUEUE_BYTES (8 << 20)
#define RETRY_NS NS_PER_SECOND

struct store_writer {
	struct task task;
	struct metrics *metrics;
	struct pins *pins;
	store_entry_vec arrived;
	size_t arrived_weight;
	uint64_t ignored_kinds;

	pthread_mutex_t writing; /* guards these three */
	struct store *store;
	struct deliveries deliveries;
	size_t spooled; /* entries in the spool that are not yet in the store */

	/* Only the thread uses these. */
	store_entry_vec held;
	struct journal journal;
	bool failing;
};

static size_t count_samples(const store_entry_vec *entries, const char *signature)
{
	size_t count = 0;

	vec_for_each(entry, entries)
		count += (*entry)->sample.size && streq((*entry)->signature, signature);
	return count;
}

void store_writer_ignore(struct store_writer *s, uint64_t kinds)
{
	HOLD(&s->task.lock);

	s->ignored_kinds = kinds;
}

void store_writer_settle(struct store_writer *s, const char *id, uint64_t count, uint64_t first)
{
	pins_settle(s->pins, id, count, first);
}

static void settle(struct store_writer *s, const struct store_entry *entry)
{
	store_writer_settle(s, entry->id, entry->meta.count, entry->meta.first);
}

void store_writer_submit(struct store_writer *s, struct store_entry *entry, bool may_wait)
{
	HOLD(&s->task.lock);

	if (!entry->spooled && (s->ignored_kinds >> entry->kind & 1)) {
		metrics_add(s->metrics, METRIC_IGNORED, entry->meta.count);
		metrics_count_crash(s->metrics, entry);
		settle(s, entry);
		return store_entry_destroy(entry);
	}
	while (may_wait && s->arrived_weight > MAX_QUEUE_BYTES / 2)
		task_wait(&s->task, FOREVER);
	if (s->arrived_weight > MAX_QUEUE_BYTES) {
		metrics_count_crash(s->metrics, entry);
		metrics_add(s->metrics, METRIC_DROPPED, entry->meta.count);
		settle(s, entry);
		return store_entry_destroy(entry);
	}
	if (entry->sample.size && count_samples(&s->arrived, entry->signature) >= GROUP_SAMPLES)
		strbuf_deinit(&entry->sample);
	s->arrived_weight += store_entry_weight(entry);
	metrics_add(s->metrics, METRIC_UNSTORED, entry->meta.count);
	vec_push(&s->arrived, entry);
	task_notify(&s->task);
}

/* Waits for new entries, or until that time. False once we are to stop. */
static bool collect(struct store_writer *s, uint64_t deadline)
{
	HOLD(&s->task.lock);

	while (!s->arrived.count && !s->task.stopping && task_wait(&s->task, deadline))
		continue;
	vec_for_each(entry, &s->arrived)
		vec_push(&s->held, *entry);
	s->arrived.count = s->arrived_weight = 0;
	task_notify(&s->task);
	return !s->task.stopping;
}

/* `on_disk` is false for one that the daemon's death would lose. */
static void announce(struct store_writer *s, struct store_entry *entry, bool on_disk)
{
	if (entry->announced)
		return;
	entry->announced = true;
	metrics_count_crash(s->metrics, entry);
	metrics_add(s->metrics, METRIC_JOURNAL_DROPPED,
		    !journal_crash(&s->journal, entry, on_disk));
	settle(s, entry);
}

static void forget(struct store_writer *s, struct store_entry *entry)
{
	metrics_add(s->metrics, METRIC_UNSTORED, -entry->meta.count);
	store_entry_destroy(entry);
}

static int store_some(struct store_writer *s, struct error *error)
{
	HOLD(&s->writing);
	int stored;

	if (!s->held.count)
		return s->store ? store_maintain(s->store, error) : 0;
	stored = store_add(s->store, s->held.items, s->held.count, error);
	for (int i = 0; i < stored; i++)
		if (s->held.items[i]->spooled && !--s->spooled)
			spool_clear(s->store);
	if (stored > 0)
		deliveries_wake(&s->deliveries);
	return stored;
}

static void store_held(struct store_writer *s)
{
	struct error error;
	int stored;

	while ((stored = store_some(s, &error)) > 0 || (!stored && s->held.count)) {
		for (int i = 0; i < stored; i++) {
			metrics_add(s->metrics, METRIC_NEW_GROUPS, s->held.items[i]->new_group);
			announce(s, s->held.items[i], true);
			forget(s, s->held.items[i]);
		}
		vec_erase(&s->held, 0, stored);
	}
	metrics_add(s->metrics, METRIC_STORE_ERRORS, stored < 0);
	if (stored < 0 && !s->failing) {
		error_hint(
			&error,
			"until then, crashes wait in its spool, and in memory once that is full");
		warning_print(&error);
	} else if (!stored && s->failing) {
		notice("the store takes crashes again");
	}
	s->failing = stored < 0;
}

static void spool_held(struct store_writer *s)
{
	HOLD(&s->writing);

	vec_for_each(entry, &s->held) {
		if ((*entry)->announced)
			continue;
		(*entry)->spooled = spool_append(s->store, *entry);
		s->spooled += (*entry)->spooled;
		announce(s, *entry, (*entry)->spooled);
	}
}

/* Folds entries with equal labels into tallies. The first with those labels keeps its sample. */
static void fold_held(struct store_writer *s)
{
	AUTO_MAP latest = {};
	size_t kept = 0;

	vec_for_each(at, &s->held) {
		struct store_entry *entry = *at, **earlier;
		const struct crash_meta *meta = &entry->meta;
		AUTO_FREE char *key =
			must_printf("%s\n%d\n%s\n%s\n%s\n%s\n%s\n%s\n%s\n%s", entry->signature,
				    entry->kind, entry->comm, entry->host ?: "", entry->exe ?: "",
				    meta->build_id ?: "", meta->unit ?: "", meta->container ?: "",
				    meta->pod ?: "", labels_find(meta, LABEL_CONTAINER_ID) ?: "");

		earlier = map_get(&latest, key, strlen(key));
		if (earlier)
			strbuf_deinit(&entry->sample);
		/* A write that failed may have been made all the same, so its entries must stay. */
		if (earlier && earlier >= s->held.items + STORE_BATCH && !(*earlier)->sample.size &&
		    !(*earlier)->spooled && !entry->spooled) {
			entry->meta.count += (*earlier)->meta.count;
			entry->meta.first = (*earlier)->meta.first;
			store_entry_destroy(*earlier);
			*earlier = entry;
			continue;
		}
		s->held.items[kept] = entry;
		map_put(&latest, key, strlen(key), &s->held.items[kept++]);
	}
	s->held.count = kept;
}

static size_t held_weight(const struct store_writer *s)
{
	size_t weight = 0;

	vec_for_each(entry, &s->held)
		weight += store_entry_weight(*entry);
	return weight;
}

/* Gives up detail first, then samples, and only then crashes. */
static void limit_held(struct store_writer *s)
{
	if (held_weight(s) > MAX_QUEUE_BYTES)
		fold_held(s);
	for (size_t i = s->held.count; i-- && held_weight(s) > MAX_QUEUE_BYTES;)
		strbuf_deinit(&s->held.items[i]->sample);
	while (held_weight(s) > MAX_QUEUE_BYTES && !(*vec_last(&s->held))->spooled) {
		metrics_add(s->metrics, METRIC_DROPPED, (*vec_last(&s->held))->meta.count);
		forget(s, s->held.items[--s->held.count]);
	}
}

static void *run(void *context)
{
	struct store_writer *s = context;
	uint64_t retry = 0;

	for (bool more = true; more;) {
		more = collect(s, retry);
		if (!more || !s->failing || monotonic_ns() >= retry) {
			store_held(s);
			retry = monotonic_ns() + RETRY_NS;
		}
		spool_held(s);
		limit_held(s);
		metrics_add(s->metrics, METRIC_JOURNAL_DROPPED, journal_flush(&s->journal, !more));
	}
	return NULL;
}

int store_writer_start(struct metrics *metrics, struct pins *pins, struct store_writer **writer,
		       struct error *error)
{
	struct store_writer *s = *writer = must_calloc(1, sizeof(*s));

	s->metrics = metrics;
	s->pins = pins;
	pthread_mutex_init(&s->writing, NULL);
	return task_start(&s->task, "store-writer", run, s, error);
}

/* An earlier daemon has counted and logged these. */
static void take_over_spool(struct store_writer *s)
{
	AUTO_VEC store_entry_vec left = {};

	spool_read(s->store, &left);
	s->spooled += left.count;
	vec_for_each(entry, &left) {
		(*entry)->announced = (*entry)->spooled = true;
		store_writer_submit(s, *entry, false);
	}
	if (!s->spooled)
		spool_clear(s->store);
}

void store_writer_connect(struct store_writer *s, struct store *store, struct deliveries deliveries)
{
	HOLD(&s->writing);
	struct error reported_by_thread;

	s->deliveries = deliveries;
	if (store == s->store)
		return;
	s->store = store;
	store_maintain(store, &reported_by_thread);
	take_over_spool(s);
}

uint64_t store_writer_stop(struct store_writer *s)
{
	uint64_t lost = 0;

	if (!s)
		return 0;
	task_stop(&s->task, FOREVER);
	vec_for_each(entry, &s->held) {
		lost += (*entry)->spooled ? 0 : (*entry)->meta.count;
		forget(s, *entry);
	}
	vec_free(&s->held);
	vec_free(&s->arrived);
	free(s);
	return lost;
}
