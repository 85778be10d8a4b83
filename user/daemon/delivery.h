/* The thread that delivers a store's crashes through one exporter, and retries until it can. */
#pragma once

#include "daemon/metrics.h"
#include "export/exporter.h"

struct delivery;

/*
 * Takes over the exporter; stop it even on failure. `interval` is the least time between batches
 * that are not full. Nothing is sent until the first delivery_wake() or delivery_retry().
 */
int delivery_start(struct exporter *exporter, uint64_t interval, struct store *store,
		   struct metrics *metrics, struct delivery **delivery, struct error *error);
/* Says that the store has new crashes. A back-off goes on. */
void delivery_wake(struct delivery *delivery);
/* Ends a back-off, and sends the refused crashes again. */
void delivery_retry(struct delivery *delivery);
/* With `flush`, it first waits a moment for what is left to be sent. */
void delivery_stop(struct delivery *delivery, bool flush);
