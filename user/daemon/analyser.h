/*
 * The thread that turns deaths into reports, by way of the worker, and passes them to the store
 * writer.
 * Its queue is in daemon/job_queue.h.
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
/* Finishes the queue. What is left after 20 seconds is stored without names. */
void analyser_stop(struct analyser *analyser);
