/*
 * The state of one watch, shared by the files that carry it out on the main thread: watch.c sets it
 * up and takes its steps, stream.c puts its records in order, and deaths.c turns exits into
 * reports. foreground.c runs one for the command, and background.c for the daemon.
 */
#pragma once

#include "crash/crash_job.h"
#include "target/armer.h"
#include "target/tracing.h"
#include "watch/namer.h"
#include "watch/unwritten.h"
#include "watch/watch.h"

struct watch;

/* The capture's snapshot is complete, and may be moved out of it. */
typedef void watch_death_fn(struct watch *watch, struct capture *capture,
			    const struct watched *process, const struct ft_exit *exit);

struct watch {
	const struct watch_options *options;
	struct target target;
	struct output output;
	struct unwritten unwritten;
	struct tracing tracing;
	struct usdt_registry registry;
	struct armer *armer; /* NULL if no probes are wanted */
	struct captures captures;
	struct namer namer;

	kept_event_vec arming_events; /* collected, and waiting for their turn */
	uint64_t position;	      /* the kernel's time of the last record that was written */
	struct totals totals;
	uint64_t lost_reported[FT_STREAMS], unarmed_hits_reported;
	uint64_t capture_records_lost, unrecovered_faults, unhooked_exits;
	bool save_failed, warned_of_full_table;

	uint64_t next_upkeep, lifecycle_lost;
	int searches_left; /* for processes whose exit record may have been lost */

	/* If this is set, nothing is written or analysed. It gets each possible crash. */
	watch_death_fn *on_death;
};

enum stream_state {
	STREAM_CAUGHT_UP,
	STREAM_BEHIND,
	STREAM_BLOCKED, /* by a record that is being written */
	STREAM_NAMING,	/* what is left waits for a crash's report */
};

/* watch.c */

/* Set options, target and on_death, and zero the rest. Deinitialise it even on failure. */
int watch_begin(struct watch *watch, struct error *error);
/* Takes a batch of records, and every half second does its upkeep. Returns whether it did that. */
bool watch_advance(struct watch *watch, uint64_t now, enum stream_state *state);
/* Waits, if that state leaves nothing to do, for a record or for one of two descriptors. */
void watch_wait(struct watch *watch, enum stream_state state, const int fds[2], int timeout_ms);
/* As output_flush(). The first leaves for later what a slow reader will not take, up to a limit. */
int watch_flush(struct watch *watch, uint64_t wall_time, struct error *error);
int watch_flush_all(struct watch *watch, uint64_t wall_time, struct error *error);
/* Takes all that has happened by now. */
int watch_drain(struct watch *watch, struct error *error);
void watch_deinit(struct watch *watch);

static inline uint64_t watch_wall_time(const struct watch *watch, uint64_t kernel_time)
{
	return kernel_time + watch->tracing.processes.to_wall_clock;
}

/* stream.c */

/* Writes a batch of the records that are no later than `until`, in order. */
enum stream_state stream_advance(struct watch *watch, uint64_t until);
/* Takes one record of the lifecycle stream. */
void stream_take_lifecycle(struct watch *watch, const struct record *record);
/* Gives an event, whose time is the kernel's, its place and its wall-clock time, and writes it. */
void stream_write(struct watch *watch, struct event *event);
void stream_write_lost(struct watch *watch, enum ft_stream stream, uint64_t count);
void stream_write_losses(struct watch *watch);

/* deaths.c */

/* Forgets the process and writes its exit, or leaves that to the namer if it may be a crash. */
void deaths_handle_exit(struct watch *watch, const struct ft_exit *exit);
/* Does the same for processes whose exit record was lost. False if it has to be tried again. */
bool deaths_handle_unannounced(struct watch *watch);
/* Writes the oldest waiting crash and its exit, if it is named in that time. -1 is no limit. */
bool deaths_write_named(struct watch *watch, int timeout_ms);

/* The steps of deaths_handle_exit(), for a watch that reads other rings than its tracer's. */
void deaths_wait_for_threads(struct watch *watch, struct ring *crashes, const struct ft_exit *exit);
bool deaths_may_be_crash(const struct watch *watch, const struct capture *capture,
			 const struct ft_exit *exit);
void deaths_hand_over(struct watch *watch, struct capture *capture, const struct watched *process,
		      const struct ft_exit *exit);
/* In place of one that was lost. The capture must have its header. */
struct ft_exit deaths_exit_of(const struct capture *capture);
