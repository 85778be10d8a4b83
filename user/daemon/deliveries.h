/* A daemon's deliveries: one for each destination that is configured, with a thread of its own. */
#pragma once

#include "daemon/config.h"
#include "daemon/delivery.h"

/* None is running when zeroed. A copy shares the deliveries. */
struct deliveries {
	struct delivery *each[DESTINATIONS]; /* or NULL */
};

/*
 * `set` begins as a copy of those that run for `old`, which is NULL if none may be kept. Each whose
 * section has changed is replaced, but not stopped. Stop the new ones even on failure.
 */
int deliveries_start(struct deliveries *set, struct config *config, const struct config *old,
		     struct store *store, struct metrics *metrics, struct error *error);
/* Those that both have. */
struct deliveries deliveries_shared(const struct deliveries *a, const struct deliveries *b);
/* Lets them begin, once those that they replace have stopped. Ends the queues of any others. */
void deliveries_resume(const struct deliveries *set, struct store *store, struct metrics *metrics);
void deliveries_wake(const struct deliveries *set);
/* Stops those that `kept` lacks. With `flush`, it first waits a moment for what is left. */
void deliveries_stop(struct deliveries *set, const struct deliveries *kept, bool flush);
