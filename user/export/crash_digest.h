/*
 * A crash as the destinations that are not ours describe it. All of it comes from the excerpt, so
 * an exporter that reads nothing else cannot send more of the process than `include` allows.
 */
#pragma once

#include "model/crash_query.h"

struct crash_digest {
	struct stored_crash excerpt;
	const struct report *report; /* these three are the excerpt's */
	const struct snapshot *snapshot;
	const struct crash_meta *meta;
	struct arena *arena;
	const char *program; /* the process's name, or else its file's */
	const char *kind;
	const char *signal;  /* or NULL */
	const char *service; /* its container's name, or its unit's, or else its own */
};

#define AUTO_DIGEST CLEANUP(crash_digest_deinit) struct crash_digest

/* Fills in a zeroed digest, which points into the crash. `include` is enum excerpt_parts. */
void crash_digest_init(struct crash_digest *digest, const struct stored_crash *crash,
		       unsigned int include);
void crash_digest_deinit(struct crash_digest *digest);

/* "parse at cart.c:12", "libz.so.1+0x3c1f". Controls are escaped. */
const char *crash_digest_frame(const struct crash_digest *digest, const struct frame *frame);
/* A line for each frame of the faulting thread, the innermost first; or NULL if it has none. */
const char *crash_digest_backtrace(const struct crash_digest *digest);
/* The `crash` record of docs/json.md, with no line end. */
const char *crash_digest_record(const struct crash_digest *digest);
