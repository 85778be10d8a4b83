/* Makes of a live process the capture that its crash would give, and neither stops nor wakes it. */
#pragma once

#include "crash/captures.h"
#include "kernel/inspector.h"
#include "kernel/symbols.h"
#include "proc/process.h"
#include "target/processes.h"

/* What the captures of several processes share. */
struct live_source {
	struct inspector *inspector;
	struct kernel_symbols kernel_symbols;
	struct processes table; /* with a detached cache */
};

/*
 * Fills in a new capture, and a new entry of the table with the process's files.
 * Returns -ESRCH if the process has gone, and -EAGAIN if it called exec() meanwhile.
 */
int live_capture(struct live_source *source, const struct process_status *status,
		 struct capture *capture, struct watched *process);
