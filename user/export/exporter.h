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
	EXPORT_ACCEPTED,    /* the destination has every item */
	EXPORT_REFUSED,	    /* it will not take something in these items, but may take others */
	EXPORT_REFUSED_ALL, /* it will take none of them, however few are sent */
	EXPORT_RETRY,	    /* it is down or misconfigured, and may have kept some items */
};

struct exporter {
	const char *destination; /* for messages, with no secret in it */
	size_t request_items;	 /* the most that send() takes, or 0 for any number */
	/* The protocol forbids sending again what was refused, so only an operator has that done.
	 */
	bool refusal_is_final;
	bool cancelled; /* set by another thread, to make requests fail soon */

	/* send() may set these, whatever it replies. */
	uint64_t pause;	    /* for how long the destination wants no request */
	uint64_t discarded; /* accepted items that it will never have; the error says why */

	/* Writes nothing if the crash is not for this destination. */
	void (*encode)(struct exporter *exporter, const struct stored_crash *crash,
		       bool first_of_group, struct strbuf *text);
	/* Sets the error unless the batch is accepted. */
	enum export_reply (*send)(struct exporter *exporter, struct export_item *items,
				  size_t count, struct error *error);
	/* Marks the items that the destination already has. NULL if it cannot be asked. */
	int (*find)(struct exporter *exporter, struct export_item *items, size_t count,
		    struct error *error);
	void (*destroy)(struct exporter *exporter);
};
