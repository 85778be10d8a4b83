/*
 * Names the command's crashes, in turn, on a thread beside the main one: a first crash can take
 * seconds of reading debug info. Meanwhile that thread is the only user of the cache's modules.
 * All of these functions are the main thread's.
 */
#pragma once

#include <pthread.h>

#include "crash/crash_files.h"
#include "model/event.h"

/* A death that may be a crash. It owns its capture and its process, which has left the table. */
struct naming {
	struct capture *capture;
	struct watched *process;
	struct event exit;

	/* The results. */
	struct found_files found;
	struct report report;
	bool is_crash, save_failed;
	struct error save_error;
};

/* When zeroed, and wherever no thread can be had, it names each crash on the caller's thread. */
struct namer {
	VEC(struct naming *) queue;
	struct naming *current; /* the first of those, once it is begun */
	struct file_cache *cache;
	const char *save_directory; /* or NULL */
	bool threaded, running;
	int done_fd; /* if it is threaded: readable once the thread has its results */
	pthread_t thread;
};

void namer_use_thread(struct namer *namer);
/* Waits for the current crash, and drops all. */
void namer_deinit(struct namer *namer, struct processes *table);

/* Begins on the first in the queue, unless it has already. */
void namer_start(struct namer *namer);
/* Waits that long at most, or with -1 for good. Returns whether `current` has its results. */
bool namer_wait(struct namer *namer, int timeout_ms);
/* Frees `current`, which must have its results. */
void namer_pop(struct namer *namer, struct processes *table);
