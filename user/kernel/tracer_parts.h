/* What tracer.c, which loads and runs the programs, shares with tracer_tables.c. */
#pragma once

#include "code_gaps.h" /* for the skeleton */

#include "code.skel.h"
#include "kernel/deferred.h"
#include "kernel/tracer.h"
#include "watch.skel.h"

struct tracer {
	struct watch_bpf *bpf;
	struct code_bpf *code; /* or NULL */
	struct deferred deferred;
	VEC(struct load_request) programs;
	int late_event_program, hold_program;
	bool unarmed_hook_tried;
	int unarmed_hook_link;
	int_vec links;
	struct ring rings[FT_STREAMS];
	struct ft_probe_state *probe_states;
	int64_t clock_offset;
	uint64_t skipped_hooks, plans_added;
};
