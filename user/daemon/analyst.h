/*
 * The thread that turns deaths into reports, by way of the worker, and passes them to the scribe.
 *
 * No crash waits for it without bound. When it is far behind, a death whose stack is that of one in
 * the queue is kept as no more than an id, a time and a pid, and is filed with that one.
 */
#pragma once

#include "daemon/scribe.h"
#include "daemon/worker.h"

struct analyst;

int analyst_start(struct scribe *scribe, struct metrics *metrics, struct analyst **analyst,
		  struct error *error);
/* These are copied. host may be NULL, for the kernel's name. */
void analyst_configure(struct analyst *analyst, const struct worker_options *options,
		       const char *host);
/* A death_fn. It never waits. */
void analyst_submit(void *analyst, struct crash_job *job);
/* Finishes the queue, in a hurry if it has to. */
void analyst_stop(struct analyst *analyst);
