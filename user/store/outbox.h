/*
 * The crashes of a store that the fleet has yet to get. A row is marked on disk before it is sent,
 * and from then on is never folded: however often it is sent, it has the same id and count.
 */
#pragma once

#include "model/crash_query.h"
#include "store/store.h"

enum outbox_verdict {
	OUTBOX_SHIPPED,
	OUTBOX_REFUSED, /* for what it holds, and not kept: it is set aside, and may be folded */
};

/* False to take no more. The crash lasts only for the call, in which the store is locked. */
typedef bool outbox_visitor(void *context, const struct stored_crash *crash);

/*
 * Visits a batch, the one that was cut short if there is one. Returns its size, or -errno.
 * `again` says whether it has been taken before, so that the fleet may have some of it.
 */
int outbox_take(struct store *store, outbox_visitor *visit, void *context, bool *again,
		struct error *error);
int outbox_settle(struct store *store, const char *const *ids, size_t count,
		  enum outbox_verdict verdict, struct error *error);
/* Whether enough is waiting that there is no sense in waiting for more. */
bool outbox_is_long(struct store *store);
/* Makes a batch of what was set aside. Returns 1, or 0 if there was nothing, or -errno. */
int outbox_retry_refused(struct store *store, struct error *error);
