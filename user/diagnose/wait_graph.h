/* The threads of a snapshot, each with its wait and an edge to the thread that it waits for. */
#pragma once

#include "diagnose/scene.h"

struct waiter {
	const struct snapshot_thread *thread;
	const struct backtrace *backtrace;
	struct report_thread *reported; /* NULL for the thread that crashed */
	struct wait wait;
	struct waiter *owner; /* NULL unless that is one of these threads */
	bool in_cycle;
};

struct wait_graph {
	struct scene *scene;
	VEC(struct waiter) waiters;
	VEC(struct waiter *) cycles; /* the member of each with the lowest tid */

	/* An interpreter's global lock, if the process has one that could be read. */
	const char *global_lock;
	VEC(struct waiter *) global_holders;
};

/* Of the scene, only the report, snapshot, space and arena are used. */
void wait_graph_init(struct wait_graph *graph, struct scene *scene);
void wait_graph_deinit(struct wait_graph *graph);

/* "worker[412]" */
const char *waiter_label(const struct scene *scene, const struct waiter *waiter);
/* "the mutex table_lock" */
const char *wait_object(const struct wait_graph *graph, const struct wait *wait);
