/*
 * The thread that turns deaths into reports, by way of the worker, and passes them to the store
 * writer.
 *
 * No crash waits for it without bound. When it is far behind, a death whose stack is that of one in
 * the queue is kept as no more than an id, a time and a pid, and is filed with that one.
 */
#pragma once

#include "daemon/store_writer.h"
#include "daemon/worker.h"

struct analyser;

int analyser_start(struct store_writer *writer, struct metrics *metrics, struct analyser **analyser,
		   struct error *error);
/* These are copied. host may be NULL, for the kernel's name. */
void analyser_configure(struct analyser *analyser, const struct worker_options *options,
			const char *host);
/* A death_fn. It never waits. */
void analyser_submit(void *analyser, struct crash_job *job);
/* Finishes the queue, in a hurry if it has to. */
void analyser_stop(struct analyser *analyser);
