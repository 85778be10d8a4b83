#include "kernel/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/epoll.h>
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
	ring->position = ring->known_end = ring_released(ring);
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
	if (ring->holds)
		close(ring->wakeups_fd);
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
	if (!ring->holds)
		__atomic_store_n(ring->consumer, ring->position, __ATOMIC_RELEASE);
}

/* To poll(), a ring that holds anything is always readable. An edge comes only with a wake-up. */
int ring_hold(struct ring *ring)
{
	struct epoll_event edge = { .events = EPOLLIN | EPOLLET };

	ring->wakeups_fd = epoll_create1(EPOLL_CLOEXEC);
	ring->holds = ring->wakeups_fd >= 0;
	return !ring->holds || epoll_ctl(ring->wakeups_fd, EPOLL_CTL_ADD, ring->fd, &edge) ? -errno
											   : 0;
}

int ring_wait_fd(const struct ring *ring)
{
	return ring->holds ? ring->wakeups_fd : ring->fd;
}

void ring_end_wait(const struct ring *ring)
{
	if (ring->holds)
		epoll_wait(ring->wakeups_fd, &(struct epoll_event){}, 1, 0);
}

uint64_t ring_released(const struct ring *ring)
{
	return __atomic_load_n(ring->consumer, __ATOMIC_RELAXED);
}

void ring_release(struct ring *ring, uint64_t position)
{
	if (position > ring_released(ring))
		__atomic_store_n(ring->consumer, position, __ATOMIC_RELEASE);
}
