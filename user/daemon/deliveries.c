#include "daemon/deliveries.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "store/outbox.h"

#define FLUSH_NS (2 * NS_PER_SECOND)

int deliveries_start(struct deliveries *set, struct config *config, const struct config *old,
		     struct store *store, struct metrics *metrics, struct error *error)
{
	int result = 0;

	for (enum destination_id id = 0; !result && id < DESTINATIONS; id++) {
		if (old && config_same_section(old, config, destination_types[id].name))
			continue;
		set->each[id] = NULL;
		if (config->destinations[id].enabled)
			result = delivery_start(config, id, store, metrics, &set->each[id], error);
	}
	return result;
}

struct deliveries deliveries_shared(const struct deliveries *a, const struct deliveries *b)
{
	struct deliveries both = {};

	for (enum destination_id id = 0; id < DESTINATIONS; id++)
		both.each[id] = a->each[id] == b->each[id] ? a->each[id] : NULL;
	return both;
}

static void end_queue(struct store *store, const char *name)
{
	struct error error;
	uint64_t left;

	if (outbox_forget(&(struct outbox){ .store = store, .exporter = name }, &left, &error))
		warning_print(&error);
	else if (left)
		notice("[%s] is no longer configured, so it will not get the %" PRIu64
		       " crash%s that waited for it",
		       name, left, left == 1 ? "" : "es");
}

void deliveries_resume(const struct deliveries *set, struct store *store, struct metrics *metrics)
{
	for (enum destination_id id = 0; id < DESTINATIONS; id++) {
		metrics_set_export(metrics, id, EXPORT_METRIC_CONFIGURED, set->each[id] != NULL);
		if (set->each[id])
			delivery_retry(set->each[id]);
		else if (!destination_types[id].gets_backlog)
			end_queue(store, destination_types[id].name);
	}
}

void deliveries_wake(const struct deliveries *set)
{
	array_for_each(delivery, set->each)
		if (*delivery)
			delivery_wake(*delivery);
}

/* Each step is taken for all, so that destinations which hang are waited for side by side. */
void deliveries_stop(struct deliveries *set, const struct deliveries *kept, bool flush)
{
	uint64_t deadline = monotonic_ns() + FLUSH_NS;
	struct deliveries ending = {};

	for (enum destination_id id = 0; id < DESTINATIONS; id++) {
		if (set->each[id] != kept->each[id]) {
			ending.each[id] = set->each[id];
			set->each[id] = NULL;
		}
	}
	array_for_each(delivery, ending.each)
		if (*delivery && flush)
			delivery_flush(*delivery, 0);
	array_for_each(delivery, ending.each)
		if (*delivery && flush)
			delivery_flush(*delivery, deadline);
	array_for_each(delivery, ending.each)
		if (*delivery)
			delivery_cancel(*delivery);
	array_for_each(delivery, ending.each)
		delivery_destroy(*delivery);
}
