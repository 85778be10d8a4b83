/*
 * The thread that turns deaths into reports, by way of the worker, and passes them to the store
 * writer.
 *
 * Its queue is bounded. When it is long, a death with the same stack as a queued one is a
 * duplicate: only its id, time and pid are kept, and it is stored with the frames of that one.
 */
#pragma once

#include "daemon/config.h"
#include "daemon/store_writer.h"

struct analyser;

int analyser_start(struct store_writer *writer, struct metrics *metrics, struct analyser **analyser,
		   struct error *error);
void analyser_configure(struct analyser *analyser, struct config *config);
/* A death_fn. It never waits. */
void analyser_submit(void *analyser, struct crash_job *job);
/* Finishes the queue. What is left after a few seconds is stored without names. */
void analyser_stop(struct analyser *analyser);
