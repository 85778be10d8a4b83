/* The thread that delivers a store's crashes to one destination, and retries until it can. */
#pragma once

#include "daemon/config.h"
#include "daemon/metrics.h"

struct delivery;

/* Destroy it even on failure. Nothing is sent until the first delivery_wake() or _retry(). */
int delivery_start(struct config *config, enum destination_id id, struct store *store,
		   struct metrics *metrics, struct delivery **delivery, struct error *error);
/* Says that the store has new crashes. A back-off goes on. */
void delivery_wake(struct delivery *delivery);
/* Ends a back-off, but no pause that the destination asked for; and offers the refused again. */
void delivery_retry(struct delivery *delivery);
/* Has it end once it has sent what is left, and waits for that until the deadline. */
void delivery_flush(struct delivery *delivery, uint64_t deadline);
/* Makes its requests fail soon. */
void delivery_cancel(struct delivery *delivery);
void delivery_destroy(struct delivery *delivery);
