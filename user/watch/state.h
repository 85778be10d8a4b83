/*
 * The state of one watch, shared by the files that carry it out on the main thread: session.c sets
 * it up, watch.c or unattended.c runs its loop, stream.c puts its records in order, and deaths.c
 * turns exits into reports.
 */
#pragma once

#include "crash/captures.h"
#include "crash/crash_job.h"
#include "render/output.h"
#include "target/armer.h"
#include "watch/watch.h"

struct session {
	const struct watch_options *options;
	struct target target;
	struct output output;
	struct debug_search search;
	struct tracer *tracer;
	struct file_cache *cache;
	struct cpu_workers *openers;
	struct usdt_registry registry;
	struct armer *armer; /* NULL if no probes are wanted */
	struct processes processes;
	struct captures captures;

	kept_event_vec arming_events; /* collected, and waiting for their turn */
	uint64_t position;	      /* the kernel's time of the last record that was written */
	uint64_t to_wall_clock;	      /* added to the kernel's times */
	struct totals totals;
	uint64_t lost_reported[FT_STREAMS];
	uint64_t capture_records_lost, unrecovered_faults;
	bool save_failed, warned_of_full_table;

	/* If this is set, nothing is written or analysed. It takes over each possible crash. */
	void (*on_death)(void *context, struct crash_job *job);
	void *context;
};

/* session.c */

/* Set options and target, and zero the rest. Deinitialise it even on failure. */
int session_start(struct session *session, struct error *error);
/* For every second or so, when the streams are caught up with. */
void session_keep_house(struct session *session);
void session_deinit(struct session *session);

/* stream.c */

enum stream_state {
	STREAM_CAUGHT_UP,
	STREAM_BEHIND,
	STREAM_BLOCKED, /* by a record that is being written */
};

/* Writes a batch of the records that are no later than `until`, in order. */
enum stream_state stream_advance(struct session *session, uint64_t until);
/* Gives an event, whose time is the kernel's, its place and its wall-clock time, and writes it. */
void stream_write(struct session *session, struct event *event);
void stream_write_lost(struct session *session, enum ft_stream stream, uint64_t count);
void stream_write_losses(struct session *session);

/* deaths.c */

/* Writes the process's crash, if that is what this was, and its exit; and forgets it. */
void deaths_handle_exit(struct session *session, const struct ft_exit *exit);
/* Does the same for processes whose exit record was lost. False if it has to be tried again. */
bool deaths_handle_unannounced(struct session *session);
