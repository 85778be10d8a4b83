/*
 * The reading end of a BPF ring buffer. Unlike libbpf's, it can look at a record without taking
 * it, so that several rings can be merged by time with no copying.
 */
#pragma once

#include "base/base.h"
#include "records.h"

struct ring {
	int fd; /* not owned; for poll() */
	size_t size, mapped_size;
	uint64_t *consumer;
	const uint64_t *producer;
	const uint8_t *data;
	uint64_t position, known_end, next_position;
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
/* The same in half the time, and with half as much counted as resident. */
int ring_init_bounded(struct ring *ring, int fd, size_t size, size_t largest_record);
void ring_deinit(struct ring *ring);

/* The record stays valid until ring_pop(). */
enum ring_state ring_peek(struct ring *ring, struct record *record);
void ring_pop(struct ring *ring);
