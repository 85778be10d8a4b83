#include "daemon/delivery.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>

#include "daemon/task.h"
#include "model/dates.h"
#include "store/outbox.h"

#define BATCH_BYTES (2 << 20)
#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define LONGEST_BACKOFF_NS NS_PER_MINUTE
#define REFUSED_RETRY_NS NS_PER_HOUR
#define LONGEST_PAUSE_NS NS_PER_HOUR

struct delivery {
	struct task task;
	struct outbox outbox;
	struct exporter *exporter;
	struct metrics *metrics;
	struct config *config;
	enum destination_id id;
	bool wanted;
	uint64_t not_before, refused_due;

	/* Only the thread uses these. */
	uint64_t backoff, paused_until, next_discard_notice;
	bool retrying;	 /* refused crashes are being sent again */
	bool complained; /* a refusal has been logged since that began */
};

struct batch {
	struct exporter *exporter;
	VEC(struct export_item) items;
	string_vec passed_over; /* the ids of crashes that are not for this destination */
	size_t size;
	struct arena arena;
};

static void batch_deinit(struct batch *batch)
{
	vec_free(&batch->items);
	vec_free(&batch->passed_over);
	arena_deinit(&batch->arena);
}

static bool add_item(void *context, const struct stored_crash *crash, bool first_of_group)
{
	struct batch *batch = context;
	AUTO_STRBUF text = {};

	batch->exporter->encode(batch->exporter, crash, first_of_group, &text);
	if (!text.size) {
		vec_push(&batch->passed_over, arena_strdup(&batch->arena, crash->snapshot.id));
		return true;
	}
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
		metrics_add_export(d->metrics, d->id, EXPORT_METRIC_DELIVERED, crashes);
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

static int set_aside(struct delivery *d, struct export_item *items, size_t count,
		     struct error *error)
{
	struct error why = *error;
	int missing = settle_found(d, items, count, error);

	if (missing <= 0)
		return missing;
	error_set(error, EBADMSG, "crash %s%s set aside, and will be offered again %s: %s",
		  items->id, missing > 1 ? " and others are" : " is",
		  d->exporter->refusal_is_final ? "at a reload" : "in an hour", why.message);
	memcpy(error->hints, why.hints, sizeof(why.hints));
	if (!d->complained)
		warning_print(error);
	d->complained = true;
	return settle(d, items, missing, false, error);
}

static void count_discarded(struct delivery *d, uint64_t count, const struct error *why)
{
	metrics_add_export(d->metrics, d->id, EXPORT_METRIC_DISCARDED, count);
	if (!count || monotonic_ns() < d->next_discard_notice)
		return;
	notice("%" PRIu64 " of the crashes for %s had to be discarded: %s", count,
	       d->exporter->destination, why->message);
	d->next_discard_notice = monotonic_ns() + NS_PER_MINUTE;
}

/* One request, or more: a refused one is halved until the items at fault are known. */
static int send_items(struct delivery *d, struct export_item *items, size_t count,
		      struct error *error)
{
	struct exporter *exporter = d->exporter;
	size_t half = count / 2;
	enum export_reply reply;

	/* They stay in the outbox, for the first turn after the pause. */
	if (monotonic_ns() < d->paused_until)
		return 0;
	exporter->pause = exporter->discarded = 0;
	reply = exporter->send(exporter, items, count, error);
	d->paused_until = monotonic_ns() + MIN(exporter->pause, LONGEST_PAUSE_NS);
	count_discarded(d, exporter->discarded, error);
	if (reply == EXPORT_ACCEPTED || reply == EXPORT_RETRY)
		return reply == EXPORT_ACCEPTED ? settle(d, items, count, true, error) : -EAGAIN;
	if (!half || reply == EXPORT_REFUSED_ALL)
		return set_aside(d, items, count, error);
	return send_items(d, items, half, error)
		       ?: send_items(d, items + half, count - half, error);
}

static int send_in_requests(struct delivery *d, struct export_item *items, size_t count,
			    struct error *error)
{
	size_t step = d->exporter->request_items ?: count;
	int result = 0;

	for (size_t i = 0; !result && i < count; i += step)
		result = send_items(d, items + i, MIN(step, count - i), error);
	return result;
}

/* Returns the size of the batch, or -errno. */
static int send_batch(struct delivery *d, struct error *error)
{
	CLEANUP(batch_deinit) struct batch batch = { .exporter = d->exporter };
	bool again;
	int taken = outbox_take(&d->outbox, add_item, &batch, &again, error);
	int count = taken < 0 ? taken : (int)batch.items.count;

	if (count >= 0 && batch.passed_over.count)
		count = outbox_settle(&d->outbox, &batch.passed_over, true, error) ?: count;
	if (count > 0 && again)
		count = settle_found(d, batch.items.items, count, error);
	return (count <= 0 ? count : send_in_requests(d, batch.items.items, count, error)) ?: taken;
}

/* The delay is partly random, so that a fleet's hosts do not all come back at once. */
static uint64_t back_off(struct delivery *d, const struct error *error)
{
	uint64_t chance = 0;

	metrics_add_export(d->metrics, d->id, EXPORT_METRIC_ERRORS, 1);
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
		uint64_t due =
			MAX(MAX(d->not_before, d->paused_until), d->wanted ? 0 : d->refused_due);

		if (monotonic_ns() >= due)
			break;
		task_wait(&d->task, due);
	}
	now = monotonic_ns();
	if (d->task.stopping &&
	    (!d->wanted || d->backoff || now < d->paused_until || d->exporter->cancelled))
		return false;
	if (now >= d->refused_due) {
		d->refused_due = d->exporter->refusal_is_final ? FOREVER : now + REFUSED_RETRY_NS;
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
	uint64_t interval = d->config->destinations[d->id].interval;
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
		plan_next(d, count, !count || outbox_is_long(&d->outbox) ? 0 : interval);
	}
	return NULL;
}

int delivery_start(struct config *config, enum destination_id id, struct store *store,
		   struct metrics *metrics, struct delivery **delivery, struct error *error)
{
	const struct destination_type *type = &destination_types[id];
	struct delivery *d = *delivery = must_calloc(1, sizeof(*d));

	*d = (struct delivery){
		.outbox = { .store = store,
			    .exporter = type->name,
			    .start_time = type->gets_backlog ? 0 : clock_ns(CLOCK_REALTIME) },
		.metrics = metrics,
		.config = config_hold(config),
		.id = id,
		.refused_due = FOREVER,
	};
	return type->create(&config->destinations[id], &d->exporter, error)
		       ?: task_start(&d->task, type->name, run, d, error);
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

void delivery_flush(struct delivery *d, uint64_t deadline)
{
	task_stop(&d->task, deadline);
}

void delivery_cancel(struct delivery *d)
{
	if (d->exporter)
		__atomic_store_n(&d->exporter->cancelled, true, __ATOMIC_RELAXED);
}

void delivery_destroy(struct delivery *d)
{
	if (!d)
		return;
	task_stop(&d->task, FOREVER);
	if (d->exporter)
		d->exporter->destroy(d->exporter);
	config_release(d->config);
	free(d);
}
