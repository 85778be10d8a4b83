/*
 * A crash as an Event of events.k8s.io/v1. Its name comes from the pod, the container and the
 * signature, so all crashes of a loop have the same, whichever daemon sends them.
 */
#pragma once

#include "model/crash_query.h"

/* The annotation with the id of the last crash that an Event's count includes. */
#define EVENT_LAST_CRASH "faulttrace/last-crash"

/* What kubernetes_event_encode() wrote, in its parts. */
struct kubernetes_event {
	const char *namespace, *name; /* both are safe in a URL */
	const char *members;	      /* of the JSON object: those that never change */
};

/* How many crashes it stands for, and the last of them. */
struct event_tally {
	uint64_t count, time;
	const char *id;
};

/* What is encoded of a crash in a pod whose name is not known. It cannot be decoded. */
#define EVENT_OF_NAMELESS_POD "?"

/* Writes nothing unless the crash was in a pod. `include` is enum excerpt_parts. */
void kubernetes_event_encode(struct strbuf *out, const struct stored_crash *crash,
			     unsigned int include);
struct kubernetes_event kubernetes_event_decode(const char *text, struct arena *arena);
/* Whether two encoded crashes belong to one Event. */
bool kubernetes_event_is_same(const char *a, const char *b);

/* The body that makes it; or, given the version that exists, the patch that updates that. */
void kubernetes_event_write(struct strbuf *out, const struct kubernetes_event *event,
			    const struct event_tally *tally, const char *version);
