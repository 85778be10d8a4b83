#include "kernel/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/error.h"

/* The kernel's layout, in pages. The data comes twice in a row, so that a record never wraps. */
#define PRODUCER_PAGE 1
#define FIRST_DATA_PAGE 2
#define WINDOW_SIZE (256UL << 10)

int ring_init(struct ring *ring, int fd, size_t size)
{
	size_t page = getpagesize();
	void *mapping = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	*ring = (struct ring){ .fd = fd, .size = size };
	if (mapping == MAP_FAILED)
		return -errno;
	ring->consumer = mapping;
	ring->position = ring->known_end = ring_released(ring);
	mapping = mmap(NULL, page, PROT_READ, MAP_SHARED, fd, (off_t)(PRODUCER_PAGE * page));
	if (mapping == MAP_FAILED)
		return -errno;
	ring->producer = mapping;
	return 0;
}

static void unmap_window(struct ring *ring)
{
	if (ring->window)
		munmap((void *)ring->window, ring->window_end - ring->window_start);
}

void ring_deinit(struct ring *ring)
{
	if (ring->holds)
		close(ring->wakeups_fd);
	if (ring->consumer)
		munmap(ring->consumer, getpagesize());
	if (ring->producer)
		munmap((void *)ring->producer, getpagesize());
	unmap_window(ring);
	*ring = (struct ring){};
}

/* Like an allocation, this can fail only for want of memory. */
static void move_window(struct ring *ring, uint64_t end)
{
	size_t page = getpagesize();
	uint64_t start = ring->position & -page, offset = start & (ring->size - 1);
	size_t size = MAX((end - start + page - 1) & -page, MIN(WINDOW_SIZE, ring->size));

	unmap_window(ring);
	ring->window = mmap(NULL, size, PROT_READ, MAP_SHARED, ring->fd,
			    (off_t)(FIRST_DATA_PAGE * page + offset));
	if (ring->window == MAP_FAILED) {
		notice("out of memory");
		abort();
	}
	ring->window_start = start;
	ring->window_end = start + size;
}

/* The bytes from the reader's position to `end`. */
static const uint8_t *view(struct ring *ring, uint64_t end)
{
	if (end > ring->window_end)
		move_window(ring, end);
	return ring->window + (ring->position - ring->window_start);
}

enum ring_state ring_peek(struct ring *ring, struct record *record)
{
	for (;;) {
		const uint8_t *start;
		uint32_t word;

		/* Each read of the producer's position takes its cache line from the target. */
		if (ring->position == ring->known_end)
			ring->known_end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
		if (ring->position == ring->known_end)
			return RING_EMPTY;
		start = view(ring, ring->position + BPF_RINGBUF_HDR_SZ);
		word = __atomic_load_n((const uint32_t *)start, __ATOMIC_ACQUIRE);
		if (word & BPF_RINGBUF_BUSY_BIT)
			return RING_BUSY;
		record->size = word & ~BPF_RINGBUF_DISCARD_BIT;
		ring->next_position =
			ring->position + BPF_RINGBUF_HDR_SZ + ((record->size + 7) & ~7UL);
		if (!(word & BPF_RINGBUF_DISCARD_BIT))
			break;
		ring_pop(ring);
	}
	record->header = (const void *)(view(ring, ring->next_position) + BPF_RINGBUF_HDR_SZ);
	return RING_READY;
}

void ring_pop(struct ring *ring)
{
	ring->position = ring->next_position;
	if (!ring->holds)
		__atomic_store_n(ring->consumer, ring->position, __ATOMIC_RELEASE);
}

size_t ring_unread(const struct ring *ring)
{
	return __atomic_load_n(ring->producer, __ATOMIC_RELAXED) - ring->position;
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
