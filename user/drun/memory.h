/* A script's maps: making them, and what user space reads and writes in them. */
#pragma once

#include "drun/probes.h"
#include "kernel/ring.h"

struct d_taken_entry {
	struct d_aggregation_value value;
	struct d_aggregation_key key; /* and the rest of it */
};

struct d_memory {
	const struct d_script *script;
	int_vec fds; /* by the script's index */
	int_vec capacities;
	struct d_globals *globals;
	const char *frames;
	struct ring records;
	uint64_t keys_at_last_take;

	/* A scan of the maps is slow, so each takes all the epochs that have ended. */
	VEC(struct d_taken_entry *) taken; /* the latest epoch first */
	uint32_t unscanned_epoch;
};

/* Deinitialise it even on failure. */
int d_memory_init(struct d_memory *memory, const struct d_script *script,
		  const struct d_probes *probes, struct error *error);
void d_memory_deinit(struct d_memory *memory);

/* Any thread may call this. */
int d_memory_publish(struct d_memory *memory, const struct d_probe *probe);

/* Waits until each firing that had begun has ended. */
void d_memory_settle(const struct d_memory *memory);

typedef void d_entry_fn(void *context, const struct d_aggregation_key *key,
			const struct d_aggregation_value *value);

/* Hands over and removes the aggregations' entries up to an epoch that has ended. */
void d_memory_take(struct d_memory *memory, uint32_t epoch, d_entry_fn *take, void *context);
/* Whether an aggregation's map may be about to fill up. */
bool d_memory_is_filling(const struct d_memory *memory);
