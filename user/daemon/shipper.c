#include "daemon/shipper.h"

#include <errno.h>
#include <sys/random.h>

#include "daemon/task.h"
#include "fleet/table.h"
#include "model/dates.h"
#include "store/outbox.h"

#define BATCH_BYTES (2 << 20)
#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define LONGEST_BACKOFF_NS NS_PER_MINUTE
#define REFUSED_RETRY_NS NS_PER_HOUR
#define FLUSH_NS (2 * NS_PER_SECOND)

struct shipper {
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
	size_t start;
	uint64_t count;
};

struct batch {
	struct shipper *shipper;
	struct strbuf text;
	VEC(struct row) rows;
	string_vec ids;
	struct arena arena;
};

static void batch_deinit(struct batch *batch)
{
	strbuf_deinit(&batch->text);
	vec_free(&batch->rows);
	vec_free(&batch->ids);
	arena_deinit(&batch->arena);
}

static bool add_row(void *context, const struct filed_crash *crash)
{
	struct batch *batch = context;

	vec_push(&batch->rows, { batch->text.size, crash->filing.count });
	vec_push(&batch->ids, arena_strdup(&batch->arena, crash->snapshot.id));
	fleet_table_row(&batch->text, crash, batch->shipper->include);
	return batch->text.size < BATCH_BYTES;
}

/* If the server refuses something in these rows, halves them until it is known which. */
static int ship_rows(struct shipper *s, const struct batch *batch, size_t from, size_t to,
		     struct error *error)
{
	size_t start = batch->rows.items[from].start, middle = (from + to) / 2;
	size_t end = to < batch->rows.count ? batch->rows.items[to].start : batch->text.size;
	int result = clickhouse_insert(s->client, FLEET_TABLE, batch->text.data + start,
				       end - start, error);
	bool refused = result == -EBADMSG;

	if (refused && to - from > 1)
		return ship_rows(s, batch, from, middle, error)
			       ?: ship_rows(s, batch, middle, to, error);
	if (result && !refused)
		return result;
	if (refused && !s->complained)
		notice("crash %s is set aside, and will be offered again in an hour: %s",
		       batch->ids.items[from], error->message);
	s->complained |= refused;
	result = outbox_settle(s->store, batch->ids.items + from, to - from,
			       refused ? OUTBOX_REFUSED : OUTBOX_SHIPPED, error);
	for (size_t i = from; !result && !refused && i < to; i++)
		metrics_add(s->metrics, METRIC_SHIPPED, batch->rows.items[i].count);
	return result;
}

/* Returns how many rows it dealt with, or -errno. */
static int ship_batch(struct shipper *s, struct error *error)
{
	CLEANUP(batch_deinit) struct batch batch = { s };
	int count = outbox_take(s->store, add_row, &batch, error);

	return count <= 0 ? count : ship_rows(s, &batch, 0, count, error) ?: count;
}

/* By chance, so that a fleet's hosts do not all come back at once. */
static uint64_t back_off(struct shipper *s, const struct error *error)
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
static bool await_turn(struct shipper *s)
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

static void plan_next(struct shipper *s, bool wanted, uint64_t delay)
{
	HOLD(&s->task.lock);

	s->wanted |= wanted;
	s->not_before = monotonic_ns() + delay;
}

/* Refused rows are offered a batch at a time, until one is refused again or none is left. */
static int ship_next(struct shipper *s, struct error *error)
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
	struct shipper *s = context;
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

int shipper_start(const struct fleet_options *options, struct store *store, struct metrics *metrics,
		  struct shipper **shipper, struct error *error)
{
	struct shipper *s = must_calloc(1, sizeof(*s));
	int result;

	*s = (struct shipper){ .store = store,
			       .metrics = metrics,
			       .include = options->include,
			       .interval = options->interval,
			       .refused_due = FOREVER };
	result = clickhouse_create(&options->server, &s->cancelled, &s->client, error)
			 ?: task_start(&s->task, "shipper", run, s, error);
	if (result)
		shipper_stop(s, false);
	else
		*shipper = s;
	return result;
}

void shipper_wake(struct shipper *s)
{
	HOLD(&s->task.lock);

	if (!s->wanted)
		task_notify(&s->task);
	s->wanted = true;
}

void shipper_retry(struct shipper *s)
{
	HOLD(&s->task.lock);

	s->not_before = s->refused_due = 0;
	task_notify(&s->task);
}

void shipper_stop(struct shipper *s, bool flush)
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
