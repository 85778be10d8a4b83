#include "kernel/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>

int ring_init(struct ring *ring, int fd, size_t size)
{
	return ring_init_bounded(ring, fd, size, size);
}

int ring_init_bounded(struct ring *ring, int fd, size_t size, size_t largest_record)
{
	void *mapping = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	*ring = (struct ring){ .fd = fd, .size = size };
	if (mapping == MAP_FAILED)
		return -errno;
	ring->consumer = mapping;
	/* The kernel offers the data twice in a row, so that a record never wraps. */
	ring->mapped_size = getpagesize() + size + MIN(size, largest_record + getpagesize());
	mapping = mmap(NULL, ring->mapped_size, PROT_READ, MAP_SHARED, fd, getpagesize());
	if (mapping == MAP_FAILED)
		return -errno;
	ring->producer = mapping;
	ring->data = (const uint8_t *)mapping + getpagesize();
	return 0;
}

void ring_deinit(struct ring *ring)
{
	if (ring->consumer)
		munmap(ring->consumer, getpagesize());
	if (ring->producer)
		munmap((void *)ring->producer, ring->mapped_size);
	*ring = (struct ring){};
}

enum ring_state ring_peek(struct ring *ring, struct record *record)
{
	for (;;) {
		const uint8_t *start = ring->data + (ring->position & (ring->size - 1));
		uint32_t word;

		/* Each read of the producer's position takes its cache line from the target. */
		if (ring->position == ring->known_end)
			ring->known_end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
		if (ring->position == ring->known_end)
			return RING_EMPTY;
		word = __atomic_load_n((const uint32_t *)start, __ATOMIC_ACQUIRE);
		if (word & BPF_RINGBUF_BUSY_BIT)
			return RING_BUSY;
		record->header = (const struct ft_header *)(start + BPF_RINGBUF_HDR_SZ);
		record->size = word & ~BPF_RINGBUF_DISCARD_BIT;
		ring->next_position =
			ring->position + BPF_RINGBUF_HDR_SZ + ((record->size + 7) & ~7UL);
		if (!(word & BPF_RINGBUF_DISCARD_BIT))
			return RING_READY;
		ring_pop(ring);
	}
}

void ring_pop(struct ring *ring)
{
	ring->position = ring->next_position;
	__atomic_store_n(ring->consumer, ring->position, __ATOMIC_RELEASE);
}
