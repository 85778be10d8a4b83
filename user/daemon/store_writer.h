/*
 * The thread that writes crashes to the store, as many at once as have gathered, and then counts
 * and logs them. While the store takes none, they wait in bounded memory, and the first of
 * them in the spool too.
 */
#pragma once

#include "daemon/deliveries.h"
#include "daemon/metrics.h"
#include "watch/pins.h"

struct store_writer;

int store_writer_start(struct metrics *metrics, struct pins *pins, struct store_writer **writer,
		       struct error *error);
/* Once this returns, the previous ones are no longer in use. */
void store_writer_connect(struct store_writer *writer, struct store *store,
			  struct deliveries deliveries);
/* Later crashes of these kinds, a bit for each, are only counted. */
void store_writer_ignore(struct store_writer *writer, uint64_t kinds);
/* Takes over the entry. If too many are waiting it waits too, or else drops and counts it. */
void store_writer_submit(struct store_writer *writer, struct store_entry *entry, bool may_wait);
/* For a death that will never be submitted, so that no later daemon reports it: see pins.h. */
void store_writer_settle(struct store_writer *writer, const char *id, uint64_t count,
			 uint64_t first);
/* Stores what is left, and returns how many crashes are neither stored nor spooled. */
uint64_t store_writer_stop(struct store_writer *writer);
