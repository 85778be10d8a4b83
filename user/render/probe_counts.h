/*
 * Keeps the default timeline short. Each probe gets a few lines for its first hits, out of an
 * allowance that all share. Its later hits are counted, and the counts are written now and then.
 */
#pragma once

#include "base/map.h"
#include "model/event.h"

struct probe_count {
	size_t lines;	     /* that it has had */
	uint64_t last_time;  /* of any hit */
	uint64_t hits;	     /* that are yet to be written */
	bool many_processes; /* had those hits */
	kept_event_vec last; /* of those hits */
};

typedef VEC(struct probe_count *) probe_count_vec;

/* Empty when zeroed. */
struct probe_counts {
	struct map by_name;
	probe_count_vec waiting; /* those with hits to be written */
	uint64_t waiting_since;
	size_t lines; /* of the allowance that are used */
	uint64_t refilled_at;
};

/* Counts a hit, unless its probe may still have a line. Returns whether it was counted. */
bool probe_counts_absorb(struct probe_counts *counts, const struct event *hit);
/* Notes that a line was written for a hit. */
void probe_counts_charge(struct probe_counts *counts, const struct event *hit);

/* Whether `waiting` should be written by now; with UINT64_MAX, whether it has any. */
bool probe_counts_are_due(const struct probe_counts *counts, uint64_t now);
/* Puts the probes with the most hits first in `waiting`. */
void probe_counts_sort(struct probe_counts *counts);
/* Empties `waiting`. */
void probe_counts_clear(struct probe_counts *counts);
void probe_counts_deinit(struct probe_counts *counts);
