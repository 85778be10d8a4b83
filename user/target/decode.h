/* Reading the kernel side's records. */
#pragma once

#include "base/arena.h"
#include "kernel/ring.h"
#include "model/event.h"
#include "model/memory.h"

/* The record as a structure, or NULL if it is too short to be one. */
#define RECORD_AS(record, type) \
	((record)->size >= sizeof(type) ? (const type *)(record)->header : NULL)

/* The variable part of a record, from `start` on, cut to what the record has. */
size_t record_tail(const struct record *record, const void *start, size_t size);

/* A path from its components, which come last first. */
const char *record_path(const struct record *record, const char *components, size_t size,
			struct arena *arena);

/* Adds a run of struct ft_piece. */
void memory_add_pieces(struct memory *memory, const void *pieces, size_t size);

/* An event of that type, with the header's process. Its time is still the kernel's. */
struct event event_from_header(enum event_type type, const struct ft_header *header);
