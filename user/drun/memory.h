/* A script's maps: making them, and what user space reads and writes in them. */
#pragma once

#include "drun/probes.h"
#include "kernel/ring.h"

struct d_memory {
	const struct d_script *script;
	int_vec fds; /* by the script's index */
	int_vec capacities;
	struct d_globals *globals;
	const char *frames;
	struct ring records;
};

/* Deinitialise it even on failure. */
int d_memory_init(struct d_memory *memory, const struct d_script *script,
		  const struct d_probes *probes, struct error *error);
void d_memory_deinit(struct d_memory *memory);

static inline void *d_memory_slot(const struct d_memory *memory, const struct d_slots *slots,
				  size_t index)
{
	return (char *)memory->globals + slots->offset + index * slots->size;
}

/* Any thread may call this. */
int d_memory_publish(struct d_memory *memory, const struct d_probe *probe);

/* Waits until each firing that had begun has ended. */
void d_memory_wait_for_firings(const struct d_memory *memory);
