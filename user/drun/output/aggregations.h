/*
 * A script's aggregations, on their way from the kernel's maps and from records to their tables.
 * A table is brought up to a moment only for an action on it: see user/dlang/emit/epoch.c.
 */
#pragma once

#include "drun/memory.h"
#include "drun/output/table.h"

/* Set the first two members, zero the rest, and initialise it. */
struct d_aggregations {
	struct d_memory *memory;
	const struct d_decoder *decoder;

	struct d_aggregation_state *states; /* by id */
	size_t count;
	uint32_t unscanned_epoch;
	uint64_t keys_at_last_scan;
	size_t waiting; /* entries that are out of the maps, and in no table yet */
	int failure;	/* to read a map, as -errno */
};

void d_aggregations_init(struct d_aggregations *all);
void d_aggregations_deinit(struct d_aggregations *all);

/* As it is now. */
struct d_table *d_aggregations_table(struct d_aggregations *all, uint32_t id);
/* With every update up to an ended moment. Given only an epoch, it leaves records out. */
struct d_table *d_aggregations_table_at(struct d_aggregations *all, uint32_t id, uint64_t moment);
/* Takes the values of a D_AGGREGATE action. */
void d_aggregations_add(struct d_aggregations *all, uint32_t id, const struct d_datum *values);
/* Puts into the tables all that has been added. */
void d_aggregations_finish(struct d_aggregations *all);
/* Whether it is time to bring all the tables up to date, so as to make room. */
bool d_aggregations_are_filling(const struct d_aggregations *all);
