/*
 * What a live thread's system call is waiting on: a file, a socket's peer, a child. Only a live
 * process can tell that, so it goes into the snapshot. diagnose/locks.h reads the waits for locks.
 */
#pragma once

#include "live/memory.h"
#include "model/snapshot.h"

/* Set the first three members and zero the rest. */
struct calls {
	struct inspector *inspector;
	const struct live_memory *memory; /* it may be closed */
	struct snapshot *snapshot;

	/* Each of these is read when it is first needed. */
	live_socket_vec sockets;
	int_vec children;
	struct strbuf file_locks;
	struct map pipe_ends;
	bool has_sockets, has_children, has_file_locks, has_pipe_ends;
};

void calls_describe(struct calls *calls, struct snapshot_thread *thread);
void calls_deinit(struct calls *calls);
