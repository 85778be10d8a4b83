/*
 * The other half of a wall-clock profile: samples of the threads that are off their CPUs. It looks
 * at each thread from outside, at the profile's frequency, so a context switch costs nothing more.
 * A thread's stack is read again only if it has run since the last look.
 *
 * Looks come late on a busy machine, and would mostly find a thread that we have just preempted. So
 * the kernel's own totals say how many samples a thread is owed, asleep and ready to run; a look
 * says only at which stack.
 */
#pragma once

#include "kernel/inspector.h"
#include "model/place.h"
#include "stacks.h"

/* In place of the kernel frames of a thread that is ready to run. */
#define WAITING_FOR_CPU (UINT64_MAX - 1)

struct waiting_sink {
	void *context;
	/* Appends the named frames of a sample, whose size includes its stack's pieces. */
	void (*name)(void *context, const struct ft_sample *sample, size_t size,
		     struct named_stack *stack);
	void (*count)(void *context, const struct ft_header *header,
		      const struct named_stack *stack, uint64_t samples);
};

struct waiting;

int waiting_create(struct waiting_sink sink, unsigned int frequency, struct waiting **waiting,
		   struct error *error);
void waiting_destroy(struct waiting *waiting);

/* Looks at each of these processes, and forgets all others. `now` is on any steady clock. */
void waiting_sample(struct waiting *waiting, const int_vec *pids, uint64_t now);
