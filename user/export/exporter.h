/*
 * An exporter sends crashes to one destination. It knows only that destination's protocol:
 * daemon/delivery.c takes batches from the store, retries, and records what has been delivered.
 * An exporter is used by one thread at a time.
 */
#pragma once

#include "model/crash_query.h"

/* One crash of a batch. Its id and count are the same each time that it is sent. */
struct export_item {
	const char *id, *text; /* text is what encode() wrote */
	uint64_t time, count;
	bool delivered; /* the destination is known to have it */
};

enum export_reply {
	EXPORT_ACCEPTED, /* the destination has every item */
	EXPORT_REFUSED,	 /* it will not take something in these items, but may take others */
	EXPORT_RETRY,	 /* it is down or misconfigured, and may have kept some items */
};

struct exporter {
	const char *name;	 /* the key of its delivery state in the store, so never changed */
	const char *destination; /* for messages, with no secret in it */
	bool cancelled;		 /* set by another thread, to make requests fail soon */

	void (*encode)(struct exporter *exporter, const struct stored_crash *crash,
		       struct strbuf *text);
	/* Sets the error unless the batch is accepted. */
	enum export_reply (*send)(struct exporter *exporter, struct export_item *items,
				  size_t count, struct error *error);
	/* Marks the items that the destination already has. NULL if it cannot be asked. */
	int (*find)(struct exporter *exporter, struct export_item *items, size_t count,
		    struct error *error);
	void (*destroy)(struct exporter *exporter);
};
