/*
 * The thread that arms probes as processes come and go and load files, and that runs the governor.
 * It follows a stream of its own, so neither a slow report nor a stalled output can hold it up.
 */
#pragma once

#include "target/processes.h"
#include "usdt/engine.h"

/* One who has programs of their own, and chooses the sites. It is called on the arming thread. */
struct armer_client {
	struct usdt_programs programs;
	/* What to arm in a file for a process alone, or for ALL_PROCESSES; or NULL. */
	struct usdt_file *(*choose)(void *context, pid_t pid, const struct cached_file *cached,
				    const char *path);
	void *context;
	bool by_file; /* what is for all is armed in the file, and not in each watched process */
	/* A process that maps a file whose name matches is armed for these too, ahead of time. */
	const char *ahead_trigger;
	string_vec ahead_files;
};

struct armer_options {
	const probe_spec_vec *specs;
	bool per_process; /* if not, only prearmed files are armed */
	bool lenient;	  /* a probe that is misspelt or cannot be armed gets only a warning */
	const struct armer_client *client; /* or NULL, for the timeline */
};

struct armer;

struct armer *armer_create(const struct armer_options *options, struct file_cache *cache,
			   struct usdt_registry *registry);
/* Releases every probe. */
void armer_destroy(struct armer *armer);

/* These say what to arm at the start, before armer_start(). */
int armer_prearm(struct armer *armer, const char *path, struct error *error);
void armer_add_process(struct armer *armer, const struct watched *process);
void armer_scan_process(struct armer *armer, pid_t pid);
/* With ALL_PROCESSES, it is armer_prearm() for files that need have no probes. */
void armer_add_command(struct armer *armer, pid_t pid, const string_vec *paths);

/* Arms all that, fails if a named probe is misspelt or cannot be armed, and starts the thread. */
int armer_start(struct armer *armer, const char *target, struct error *error);
/* Stops the thread and all probes' events, and warns of named probes that never matched. */
void armer_stop(struct armer *armer, const char *target);
/* After armer_stop(). The paths are the armer's. */
void armer_list_gaps(struct armer *armer, arming_gaps_vec *gaps);

/* Readable while there are events to collect. Their times are the kernel's. */
int armer_events_fd(const struct armer *armer);
void armer_collect(struct armer *armer, kept_event_vec *events);
