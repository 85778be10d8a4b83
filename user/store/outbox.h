/*
 * The crashes of a store that one exporter has yet to deliver. An exporter takes rows in the order
 * of their seq. Those that it has taken are in the `outbox` table until they are delivered. While a
 * row is being sent it is never folded, so it has the same id and count on every retry.
 */
#pragma once

#include "model/crash_query.h"
#include "store/store.h"

struct outbox {
	struct store *store;
	const char *exporter;
	uint64_t start_time; /* if the store has no such queue yet, it begins with the crashes since
			      */
};

/* Returns false to take no more. The store is locked, and the crash lasts only for the call. */
typedef bool outbox_visitor(void *context, const struct stored_crash *crash, bool first_of_group);

/*
 * Visits the unfinished batch, or else a new one. Returns its size, or -errno.
 * `again` says whether it was taken before, in which case the destination may have some of it.
 */
int outbox_take(const struct outbox *outbox, outbox_visitor *visit, void *context, bool *again,
		struct error *error);
/* Records rows as delivered or else as refused, which sets them aside and lets them be folded. */
int outbox_settle(const struct outbox *outbox, const string_vec *ids, bool delivered,
		  struct error *error);
/* Whether more than a full batch is waiting. */
bool outbox_is_long(const struct outbox *outbox);
/* Makes a batch of refused rows. Returns 1, or 0 if there are none, or -errno. */
int outbox_retry_refused(const struct outbox *outbox, struct error *error);
/* How many crashes wait, and how many of those were refused. False if it cannot be read. */
bool outbox_count(const struct outbox *outbox, uint64_t *waiting, uint64_t *refused);
/* Ends the queue, if there is one. `left` is how many crashes were in it. */
int outbox_forget(const struct outbox *outbox, uint64_t *left, struct error *error);
