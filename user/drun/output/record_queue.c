#include "drun/output/record_queue.h"

void d_queue_deinit(struct d_queue *queue)
{
	strbuf_deinit(&queue->records);
}

size_t d_queue_size(const struct d_queue *queue)
{
	return queue->records.size - queue->start;
}

/* A record's size is a multiple of 8, so each stays aligned. */
void d_queue_add(struct d_queue *queue, const void *record, size_t size)
{
	if (queue->start > d_queue_size(queue)) {
		memmove(queue->records.data, queue->records.data + queue->start,
			d_queue_size(queue));
		queue->records.size -= queue->start;
		queue->start = 0;
	}
	strbuf_put(&queue->records, &size, sizeof(size));
	strbuf_put(&queue->records, record, size);
}

const void *d_queue_take(struct d_queue *queue, size_t *size)
{
	const char *at;

	if (!d_queue_size(queue))
		return NULL;
	at = queue->records.data + queue->start;
	memcpy(size, at, sizeof(*size));
	queue->start += sizeof(*size) + *size;
	return at + sizeof(*size);
}
