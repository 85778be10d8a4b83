/* A crash as a Sentry event. */
#pragma once

#include "export/destinations.h"

struct sentry_id {
	char text[33];
};

/* A crash's id, padded with zeroes, so that either can be found by the other. */
struct sentry_id sentry_event_id(const char *crash_id);
/* Fills an empty buffer with one line of JSON, with no line end, that is not too large. */
void sentry_event_write(struct strbuf *out, const struct stored_crash *crash,
			const struct destination *settings);
