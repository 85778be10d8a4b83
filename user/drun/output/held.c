#include "drun/output/held.h"

void d_held_deinit(struct d_held *held)
{
	strbuf_deinit(&held->records);
}

size_t d_held_size(const struct d_held *held)
{
	return held->records.size - held->start;
}

/* A record's size is a multiple of 8, so each stays aligned. */
void d_held_add(struct d_held *held, const void *record, size_t size)
{
	if (held->start > d_held_size(held)) {
		memmove(held->records.data, held->records.data + held->start, d_held_size(held));
		held->records.size -= held->start;
		held->start = 0;
	}
	strbuf_put(&held->records, &size, sizeof(size));
	strbuf_put(&held->records, record, size);
}

const void *d_held_take(struct d_held *held, size_t *size)
{
	const char *at;

	if (!d_held_size(held))
		return NULL;
	at = held->records.data + held->start;
	memcpy(size, at, sizeof(*size));
	held->start += sizeof(*size) + *size;
	return at + sizeof(*size);
}
