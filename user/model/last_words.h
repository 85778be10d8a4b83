/* What a process said before it died. All is empty when zeroed, and text holds no NUL. */
#pragma once

#include "arch/registers.h"
#include "model/memory.h"

/* Writes to standard error by one thread, with no long pause. */
struct output_run {
	const char *text; /* or NULL */
	uint32_t tid;
	uint64_t time; /* of the last */
};

enum {
	RUN_AT_END,
	RUN_AT_SIGNAL,
	OUTPUT_RUNS
};

struct last_output {
	const char *text; /* the end of its standard error, or NULL */
	/* The last run of all, and the last before a handler of an abort or a trap began. */
	struct output_run runs[OUTPUT_RUNS];
};

/* The calls by which its runtime began to report errors, which need not have been fatal. */
struct fatal_calls {
	const char *text;    /* what it wrote around them, with gaps; NULL if it made none */
	VEC(uint32_t) marks; /* where in that each of the last few was made, in order */

	/* The last of those that asked for the stack. Its time is 0 if none did. */
	uint64_t time;
	uint32_t tid;
	struct registers regs; /* none is known if the stack was lost */
	uint64_t argument;
	struct memory memory;	      /* as it was then */
	struct memory dontdump_stack; /* only for the unwinder, and never saved */
};
