#include "daemon/delivery.h"

#include <errno.h>
#include <sys/random.h>

#include "base/map.h"
#include "daemon/task.h"
#include "fleet/table.h"
#include "model/dates.h"
#include "store/outbox.h"

#define BATCH_BYTES (2 << 20)
#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define LONGEST_BACKOFF_NS NS_PER_MINUTE
#define REFUSED_RETRY_NS NS_PER_HOUR
#define FLUSH_NS (2 * NS_PER_SECOND)

struct delivery {
	struct task task;
	struct store *store;
	struct metrics *metrics;
	struct clickhouse *client;
	unsigned int include;
	uint64_t interval;
	bool wanted, cancelled;
	uint64_t not_before, refused_due;

	/* The thread's own. */
	uint64_t backoff;
	bool retrying;
	bool complained; /* of a refusal, since refused rows were last offered */
};

struct row {
	const char *id, *text;
	uint64_t time, count;
};

struct batch {
	struct delivery *delivery;
	VEC(struct row) rows;
	size_t size;
	struct arena arena;
};

static void batch_deinit(struct batch *batch)
{
	vec_free(&batch->rows);
	arena_deinit(&batch->arena);
}

static bool add_row(void *context, const struct stored_crash *crash)
{
	struct batch *batch = context;
	AUTO_STRBUF text = {};

	fleet_table_row(&text, crash, batch->delivery->include);
	vec_push(&batch->rows, { arena_strdup(&batch->arena, crash->snapshot.id),
				 arena_copy(&batch->arena, text.data, text.size),
				 crash->snapshot.time, crash->meta.count });
	batch->size += text.size;
	return batch->size < BATCH_BYTES;
}

static int settle(struct delivery *s, const struct row *rows, size_t count,
		  enum outbox_verdict verdict, struct error *error)
{
	AUTO_VEC string_vec ids = {};
	uint64_t crashes = 0;
	int result;

	for (size_t i = 0; i < count; i++) {
		vec_push(&ids, rows[i].id);
		crashes += rows[i].count;
	}
	result = count ? outbox_settle(s->store, ids.items, count, verdict, error) : 0;
	if (!result && verdict == OUTBOX_SHIPPED)
		metrics_add(s->metrics, METRIC_SHIPPED, crashes);
	return result;
}

/*
 * A failed insert may have stored some rows. Sent again after the list of shards has changed, or
 * folded into a tally as refused, those would count twice. This settles them, and returns how many
 * others there are, which it has moved to the front; or -errno.
 */
static int settle_kept(struct delivery *s, struct row *rows, size_t count, struct error *error)
{
	AUTO_FREE uint64_t *times = must_calloc(count, sizeof(*times));
	AUTO_STRBUF ids = {};
	AUTO_MAP kept = {};
	size_t missing = 0;
	int result;

	for (size_t i = 0; i < count; i++)
		times[i] = rows[i].time;
	result = fleet_table_find(s->client, times, count, &ids, error);
	/* A user who may only insert still has the table's key to rely on. */
	if (result && result != -EACCES)
		return result;
	for (char *rest = strbuf_string(&ids), *id; (id = strsep(&rest, "\n")) && id[0];)
		map_put(&kept, id, strlen(id), id);
	for (size_t i = 0; i < count; i++) {
		struct row row = rows[i];

		if (map_get(&kept, row.id, strlen(row.id)))
			continue;
		rows[i] = rows[missing];
		rows[missing++] = row;
	}
	return settle(s, rows + missing, count - missing, OUTBOX_SHIPPED, error) ?: (int)missing;
}

static int insert(struct delivery *s, const struct row *rows, size_t count, struct error *error)
{
	AUTO_STRBUF text = {};

	for (size_t i = 0; i < count; i++)
		strbuf_puts(&text, rows[i].text);
	return clickhouse_insert(s->client, FLEET_TABLE, text.data, text.size, error);
}

static int set_aside(struct delivery *s, struct row *row, struct error *error)
{
	AUTO_FREE char *why = must_strdup(error->message);
	int missing = settle_kept(s, row, 1, error);

	if (missing <= 0)
		return missing;
	if (!s->complained)
		notice("crash %s is set aside, and will be offered again in an hour: %s", row->id,
		       why);
	s->complained = true;
	return settle(s, row, 1, OUTBOX_REFUSED, error);
}

/* If the server refuses something in these rows, halves them until it is known which. */
static int ship_rows(struct delivery *s, struct row *rows, size_t count, struct error *error)
{
	int result = insert(s, rows, count, error);
	size_t half = count / 2;

	if (result != -EBADMSG)
		return result ?: settle(s, rows, count, OUTBOX_SHIPPED, error);
	if (!half)
		return set_aside(s, rows, error);
	return ship_rows(s, rows, half, error) ?: ship_rows(s, rows + half, count - half, error);
}

/* Returns how many rows it dealt with, or -errno. */
static int ship_batch(struct delivery *s, struct error *error)
{
	CLEANUP(batch_deinit) struct batch batch = { s };
	bool again;
	int count = outbox_take(s->store, add_row, &batch, &again, error);
	int missing = count > 0 && again ? settle_kept(s, batch.rows.items, count, error) : count;

	return (missing <= 0 ? missing : ship_rows(s, batch.rows.items, missing, error)) ?: count;
}

/* By chance, so that a fleet's hosts do not all come back at once. */
static uint64_t back_off(struct delivery *s, const struct error *error)
{
	uint64_t chance = 0;

	metrics_add(s->metrics, METRIC_FLEET_ERRORS, 1);
	if (!s->backoff && !__atomic_load_n(&s->cancelled, __ATOMIC_RELAXED))
		warning_print(error);
	s->backoff = MIN(MAX(2 * s->backoff, FIRST_BACKOFF_NS), LONGEST_BACKOFF_NS);
	if (getrandom(&chance, sizeof(chance), GRND_INSECURE) < 0)
		chance = monotonic_ns();
	return s->backoff / 2 + chance % (s->backoff / 2);
}

/* Waits until there is something to ship and it is time to. False once we are to stop. */
static bool await_turn(struct delivery *s)
{
	HOLD(&s->task.lock);
	uint64_t now;

	while (!s->task.stopping) {
		uint64_t due = MAX(s->not_before, s->wanted ? 0 : s->refused_due);

		if (monotonic_ns() >= due)
			break;
		task_wait(&s->task, due);
	}
	now = monotonic_ns();
	if (s->task.stopping && (!s->wanted || s->backoff || s->cancelled))
		return false;
	if (now >= s->refused_due) {
		s->refused_due = now + REFUSED_RETRY_NS;
		s->retrying = true;
		s->complained = false;
	}
	s->wanted = false;
	return true;
}

static void plan_next(struct delivery *s, bool wanted, uint64_t delay)
{
	HOLD(&s->task.lock);

	s->wanted |= wanted;
	s->not_before = monotonic_ns() + delay;
}

/* Refused rows are offered a batch at a time, until one is refused again or none is left. */
static int ship_next(struct delivery *s, struct error *error)
{
	int result = ship_batch(s, error);

	if (result || s->complained || !s->retrying)
		return result;
	result = outbox_retry_refused(s->store, error);
	s->retrying = result;
	return result;
}

static void *run(void *context)
{
	struct delivery *s = context;
	struct error error;

	while (await_turn(s)) {
		int count = ship_next(s, &error);

		if (count < 0) {
			plan_next(s, true, back_off(s, &error));
			continue;
		}
		if (s->backoff)
			notice("shipping to %s again", clickhouse_name(s->client));
		s->backoff = 0;
		plan_next(s, count, !count || outbox_is_long(s->store) ? 0 : s->interval);
	}
	return NULL;
}

int delivery_start(const struct fleet_options *options, struct store *store,
		   struct metrics *metrics, struct delivery **delivery, struct error *error)
{
	struct delivery *s = must_calloc(1, sizeof(*s));
	int result;

	*s = (struct delivery){ .store = store,
				.metrics = metrics,
				.include = options->include,
				.interval = options->interval,
				.refused_due = FOREVER };
	result = clickhouse_create(&options->server, &s->cancelled, &s->client, error)
			 ?: task_start(&s->task, "delivery", run, s, error);
	if (result)
		delivery_stop(s, false);
	else
		*delivery = s;
	return result;
}

void delivery_wake(struct delivery *s)
{
	HOLD(&s->task.lock);

	if (!s->wanted)
		task_notify(&s->task);
	s->wanted = true;
}

void delivery_retry(struct delivery *s)
{
	HOLD(&s->task.lock);

	s->not_before = s->refused_due = 0;
	task_notify(&s->task);
}

void delivery_stop(struct delivery *s, bool flush)
{
	if (!s)
		return;
	if (flush)
		task_stop(&s->task, monotonic_ns() + FLUSH_NS);
	__atomic_store_n(&s->cancelled, true, __ATOMIC_RELAXED);
	task_stop(&s->task, FOREVER);
	clickhouse_destroy(s->client);
	free(s);
}
