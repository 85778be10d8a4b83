/* Records that wait: in a speculation for its commit, or under bufpolicy=ring for the end. */
#pragma once

#include "base/strbuf.h"

/* Empty when zeroed. */
struct d_queue {
	struct strbuf records; /* each after a word with its size */
	size_t start;
};

void d_queue_deinit(struct d_queue *queue);
size_t d_queue_size(const struct d_queue *queue);
void d_queue_add(struct d_queue *queue, const void *record, size_t size);
/* Takes the oldest, which is valid until the next is added. NULL if there is none. */
const void *d_queue_take(struct d_queue *queue, size_t *size);
