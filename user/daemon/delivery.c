#include "daemon/delivery.h"

#include <errno.h>
#include <sys/random.h>

#include "daemon/task.h"
#include "model/dates.h"
#include "store/outbox.h"

#define BATCH_BYTES (2 << 20)
#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define LONGEST_BACKOFF_NS NS_PER_MINUTE
#define REFUSED_RETRY_NS NS_PER_HOUR
#define FLUSH_NS (2 * NS_PER_SECOND)

struct delivery {
	struct task task;
	struct outbox outbox;
	struct exporter *exporter;
	struct metrics *metrics;
	uint64_t interval;
	bool wanted;
	uint64_t not_before, refused_due;

	/* Only the thread uses these. */
	uint64_t backoff;
	bool retrying;	 /* refused crashes are being sent again */
	bool complained; /* a refusal has been logged since that began */
};

struct batch {
	struct exporter *exporter;
	VEC(struct export_item) items;
	size_t size;
	struct arena arena;
};

static void batch_deinit(struct batch *batch)
{
	vec_free(&batch->items);
	arena_deinit(&batch->arena);
}

static bool add_item(void *context, const struct stored_crash *crash)
{
	struct batch *batch = context;
	AUTO_STRBUF text = {};

	batch->exporter->encode(batch->exporter, crash, &text);
	vec_push(&batch->items, { .id = arena_strdup(&batch->arena, crash->snapshot.id),
				  .text = arena_copy(&batch->arena, text.data, text.size),
				  .time = crash->snapshot.time,
				  .count = crash->meta.count });
	batch->size += text.size;
	return batch->size < BATCH_BYTES;
}

static int settle(struct delivery *d, const struct export_item *items, size_t count, bool delivered,
		  struct error *error)
{
	AUTO_VEC string_vec ids = {};
	uint64_t crashes = 0;
	int result;

	for (size_t i = 0; i < count; i++) {
		vec_push(&ids, items[i].id);
		crashes += items[i].count;
	}
	result = count ? outbox_settle(&d->outbox, &ids, delivered, error) : 0;
	if (!result && delivered)
		metrics_add(d->metrics, METRIC_SHIPPED, crashes);
	return result;
}

/*
 * A failed request may have delivered some items, which could count twice if they were sent again
 * or folded. This settles those, moves the others to the front, and returns their number or -errno.
 */
static int settle_found(struct delivery *d, struct export_item *items, size_t count,
			struct error *error)
{
	int result = d->exporter->find ? d->exporter->find(d->exporter, items, count, error) : 0;
	int missing = 0;

	for (size_t i = 0; i < count; i++) {
		struct export_item item = items[i];

		if (!item.delivered) {
			items[i] = items[missing];
			items[missing++] = item;
		}
	}
	return result ?: settle(d, items + missing, count - missing, true, error) ?: missing;
}

static int set_aside(struct delivery *d, struct export_item *item, struct error *error)
{
	AUTO_FREE char *why = must_strdup(error->message);
	int missing = settle_found(d, item, 1, error);

	if (missing <= 0)
		return missing;
	if (!d->complained)
		notice("crash %s is set aside, and will be offered again in an hour: %s", item->id,
		       why);
	d->complained = true;
	return settle(d, item, 1, false, error);
}

/* A refused batch is halved until the items at fault are known. */
static int send_items(struct delivery *d, struct export_item *items, size_t count,
		      struct error *error)
{
	enum export_reply reply = d->exporter->send(d->exporter, items, count, error);
	size_t half = count / 2;

	if (reply != EXPORT_REFUSED)
		return reply == EXPORT_ACCEPTED ? settle(d, items, count, true, error) : -EAGAIN;
	if (!half)
		return set_aside(d, items, error);
	return send_items(d, items, half, error)
		       ?: send_items(d, items + half, count - half, error);
}

/* Returns the size of the batch, or -errno. */
static int send_batch(struct delivery *d, struct error *error)
{
	CLEANUP(batch_deinit) struct batch batch = { .exporter = d->exporter };
	bool again;
	int count = outbox_take(&d->outbox, add_item, &batch, &again, error);
	int missing = count > 0 && again ? settle_found(d, batch.items.items, count, error) : count;

	return (missing <= 0 ? missing : send_items(d, batch.items.items, missing, error)) ?: count;
}

/* The delay is partly random, so that a fleet's hosts do not all come back at once. */
static uint64_t back_off(struct delivery *d, const struct error *error)
{
	uint64_t chance = 0;

	metrics_add(d->metrics, METRIC_FLEET_ERRORS, 1);
	if (!d->backoff && !__atomic_load_n(&d->exporter->cancelled, __ATOMIC_RELAXED))
		warning_print(error);
	d->backoff = MIN(MAX(2 * d->backoff, FIRST_BACKOFF_NS), LONGEST_BACKOFF_NS);
	if (getrandom(&chance, sizeof(chance), GRND_INSECURE) < 0)
		chance = monotonic_ns();
	return d->backoff / 2 + chance % (d->backoff / 2);
}

/* Waits until there is something to send and the delay is over. False if we are to stop. */
static bool await_turn(struct delivery *d)
{
	HOLD(&d->task.lock);
	uint64_t now;

	while (!d->task.stopping) {
		uint64_t due = MAX(d->not_before, d->wanted ? 0 : d->refused_due);

		if (monotonic_ns() >= due)
			break;
		task_wait(&d->task, due);
	}
	now = monotonic_ns();
	if (d->task.stopping && (!d->wanted || d->backoff || d->exporter->cancelled))
		return false;
	if (now >= d->refused_due) {
		d->refused_due = now + REFUSED_RETRY_NS;
		d->retrying = true;
		d->complained = false;
	}
	d->wanted = false;
	return true;
}

static void plan_next(struct delivery *d, bool wanted, uint64_t delay)
{
	HOLD(&d->task.lock);

	d->wanted |= wanted;
	d->not_before = monotonic_ns() + delay;
}

/* Refused rows are offered a batch at a time, until one is refused again or none is left. */
static int send_next(struct delivery *d, struct error *error)
{
	int result = send_batch(d, error);

	if (result || d->complained || !d->retrying)
		return result;
	result = outbox_retry_refused(&d->outbox, error);
	d->retrying = result;
	return result;
}

static void *run(void *context)
{
	struct delivery *d = context;
	struct error error;

	while (await_turn(d)) {
		int count = send_next(d, &error);

		if (count < 0) {
			plan_next(d, true, back_off(d, &error));
			continue;
		}
		if (d->backoff)
			notice("shipping to %s again", d->exporter->destination);
		d->backoff = 0;
		plan_next(d, count, !count || outbox_is_long(&d->outbox) ? 0 : d->interval);
	}
	return NULL;
}

int delivery_start(struct exporter *exporter, uint64_t interval, struct store *store,
		   struct metrics *metrics, struct delivery **delivery, struct error *error)
{
	struct delivery *d = *delivery = must_calloc(1, sizeof(*d));

	*d = (struct delivery){ .outbox = { .store = store, .exporter = exporter->name },
				.exporter = exporter,
				.metrics = metrics,
				.interval = interval,
				.refused_due = FOREVER };
	return task_start(&d->task, "delivery", run, d, error);
}

void delivery_wake(struct delivery *d)
{
	HOLD(&d->task.lock);

	if (!d->wanted)
		task_notify(&d->task);
	d->wanted = true;
}

void delivery_retry(struct delivery *d)
{
	HOLD(&d->task.lock);

	d->not_before = d->refused_due = 0;
	task_notify(&d->task);
}

void delivery_stop(struct delivery *d, bool flush)
{
	if (!d)
		return;
	if (flush)
		task_stop(&d->task, monotonic_ns() + FLUSH_NS);
	__atomic_store_n(&d->exporter->cancelled, true, __ATOMIC_RELAXED);
	task_stop(&d->task, FOREVER);
	d->exporter->destroy(d->exporter);
	free(d);
}
