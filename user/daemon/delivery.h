/* The thread that empties the store's outbox into the fleet. */
#pragma once

#include "daemon/config.h"
#include "daemon/metrics.h"

struct delivery;

/* The options are copied. It does nothing until it is first woken. */
int delivery_start(const struct fleet_options *options, struct store *store,
		   struct metrics *metrics, struct delivery **delivery, struct error *error);
/* Says that there may be something to ship. That does not cut a back-off short. */
void delivery_wake(struct delivery *delivery);
/* Does cut it short, and offers again what was refused. */
void delivery_retry(struct delivery *delivery);
/* With `flush`, what is left gets a moment to go out. */
void delivery_stop(struct delivery *delivery, bool flush);
