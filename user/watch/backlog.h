/*
 * Reads what an earlier daemon's pinned hooks have recorded. It is a watch of its own, but with the
 * running watch's files, and it never looks in /proc, where a pid may be another's by now.
 */
#pragma once

#include "watch/pins.h"
#include "watch/state.h"

struct backlog {
	struct watch watch; /* first, so that either leads to the other */
	struct watch_options options;
	struct watch *running;
	struct pin *pin;
	const char *note; /* for the death that is being handed over, or NULL */
};

struct backlog *backlog_create(struct pin *pin, struct watch *running, watch_death_fn *on_death);
/* Hands over the deaths up to that time of the kernel's. */
void backlog_read(struct backlog *backlog, uint64_t until);
/*
 * The same, and those from before the running watch began, at `since`, whose exit was lost or is
 * yet to come. Then it retires the pin, and frees the backlog.
 */
void backlog_finish(struct backlog *backlog, uint64_t since, uint64_t until);
