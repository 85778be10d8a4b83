/*
 * The thread that writes crashes to the store, as many at once as have gathered, and then counts
 * and logs them. While the store takes none, they wait in a bounded amount of memory.
 */
#pragma once

#include "daemon/metrics.h"
#include "daemon/shipper.h"

struct scribe;

int scribe_start(struct metrics *metrics, struct scribe **scribe, struct error *error);
/* Once this returns, the ones before are no longer in use. shipper may be NULL. */
void scribe_connect(struct scribe *scribe, struct store *store, struct shipper *shipper);
/* Takes over the entry. If too many are waiting it waits too, or else drops and counts it. */
void scribe_submit(struct scribe *scribe, struct store_entry *entry, bool may_wait);
/* Stores what is left, and returns how many crashes it could not. */
uint64_t scribe_stop(struct scribe *scribe);
