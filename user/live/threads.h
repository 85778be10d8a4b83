/*
 * Copies the stacks of threads that go on running. A copy is exact if its thread was off every CPU
 * from a look before it to a look after it. One that was not is made again, a few times.
 */
#pragma once

#include "live/memory.h"

struct thread_copy {
	struct ft_live_thread thread; /* at the look before the copy */
	struct memory memory;
	struct memory dont_dump; /* the parts of its stack that may serve only to unwind it */
	bool exact;
};

typedef VEC(struct thread_copy) thread_copy_vec;

struct copying {
	struct inspector *inspector;
	struct live_memory *memory; /* open */
	/* Give each copy its interpreter's blocks. Otherwise they stay in `memory`, shared. */
	bool self_contained;
	/* Rather than copy a thread again as it runs or in another state, leave it inexact. */
	bool keep_state;
};

/* Set each copy's thread and zero the rest. `look` is left with the last one. */
void threads_copy(const struct copying *copying, thread_copy_vec *copies, struct look *look);
void thread_copies_deinit(thread_copy_vec *copies);

/* Whether it has registers and a stack of its own. The kernel's workers, as for io_uring, do not.
 */
static inline bool thread_has_user_side(const struct ft_live_thread *thread)
{
	return thread->state != FT_STATE_EXITED && thread->regs.slot[FT_SP];
}
