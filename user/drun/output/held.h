/* Records that wait: in a speculation for its commit, or under bufpolicy=ring for the end. */
#pragma once

#include "base/strbuf.h"

/* Empty when zeroed. */
struct d_held {
	struct strbuf records; /* each after a word with its size */
	size_t start;
};

void d_held_deinit(struct d_held *held);
size_t d_held_size(const struct d_held *held);
void d_held_add(struct d_held *held, const void *record, size_t size);
/* Takes the oldest, which is valid until the next is added. NULL if there is none. */
const void *d_held_take(struct d_held *held, size_t *size);
