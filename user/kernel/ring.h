/*
 * The reading end of a BPF ring buffer. Unlike libbpf's, it can look at a record without taking
 * it, so that several rings can be merged by time with no copying.
 *
 * Only a window around the reader's position is mapped. The kernel fills in a mapping's page tables
 * at once, so to map it all would take milliseconds, and count the ring as our resident memory too.
 */
#pragma once

#include "base/base.h"
#include "records.h"

struct ring {
	int fd; /* not owned, and has to stay open */
	size_t size;
	uint64_t *consumer;
	const uint64_t *producer;
	const uint8_t *window;
	uint64_t window_start, window_end; /* as positions */
	uint64_t position, known_end, next_position;
	bool holds;	/* what has been read stays in the kernel until ring_release() */
	int wakeups_fd; /* only if it does */
};

enum ring_state {
	RING_EMPTY,
	RING_BUSY, /* the next record is still being written */
	RING_READY,
};

struct record {
	const struct ft_header *header;
	size_t size;
};

int ring_init(struct ring *ring, int fd, size_t size);
void ring_deinit(struct ring *ring);

/* The record stays valid until ring_pop(). */
enum ring_state ring_peek(struct ring *ring, struct record *record);
void ring_pop(struct ring *ring);
/* The bytes that are yet to be read. */
size_t ring_unread(const struct ring *ring);

/* From now on, ring_pop() leaves records in the kernel. Returns 0 or -errno. */
int ring_hold(struct ring *ring);
/* What to poll for new records. Call ring_end_wait() afterwards, and only then look for them. */
int ring_wait_fd(const struct ring *ring);
void ring_end_wait(const struct ring *ring);

/* The position before which the kernel may overwrite, and at which a new reader begins. */
uint64_t ring_released(const struct ring *ring);
/* Moves that forward, to the start of a record. */
void ring_release(struct ring *ring, uint64_t position);
