/* Decides whether a death was a crash, and which fault in which thread began it. */
#pragma once

#include "model/snapshot.h"
#include "unwind/unwind.h"

struct origin {
	const struct snapshot_thread *thread; /* NULL if no thread was captured */
	struct fault fault;
	struct sender sender;
	bool handled;
	bool inferred; /* its handler was only waiting when something else ended the process */
	uint32_t unrecovered_faults;
	struct stack last_stack; /* the thread's at its end */
	size_t handler_frames;	 /* how many of its frames are the handler's */
	/* The top frames that only report a runtime's error. They and the registers are left out.
	 */
	size_t reporting_frames;
};

bool origin_find(const struct snapshot *snapshot, const struct address_space *space,
		 struct origin *origin);
void origin_deinit(struct origin *origin);
