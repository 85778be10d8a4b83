/* The thread that empties the store's outbox into the fleet. */
#pragma once

#include "daemon/config.h"
#include "daemon/metrics.h"

struct shipper;

/* The options are copied. It does nothing until it is first woken. */
int shipper_start(const struct fleet_options *options, struct store *store, struct metrics *metrics,
		  struct shipper **shipper, struct error *error);
/* Says that there may be something to ship. That does not cut a back-off short. */
void shipper_wake(struct shipper *shipper);
/* Does cut it short, and offers again what was refused. */
void shipper_retry(struct shipper *shipper);
/* With `flush`, what is left gets a moment to go out. */
void shipper_stop(struct shipper *shipper, bool flush);
