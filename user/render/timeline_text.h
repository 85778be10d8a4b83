/*
 * The live timeline, a line for each event. Repeats of one event become a count, but those of a
 * probe only in a brief timeline. That also counts a burst of one probe with changing arguments,
 * and all hits after each probe's first few.
 */
#pragma once

#include "render/event_text.h"
#include "render/probe_counts.h"

/* Empty when zeroed. */
struct timeline_text {
	bool brief;
	struct probe_counts counts;
	uint64_t time;	     /* of the latest event */
	kept_event_vec last; /* the latest event that was written or folded */
	uint64_t burst_start;
	size_t burst_lines;
	uint64_t folded, folded_since;
	bool folded_differ;
};

void timeline_text_add(struct timeline_text *timeline, struct page *page,
		       const struct event *event);
/* Writes the counts that have waited long enough; with UINT64_MAX, all of them. */
void timeline_text_settle(struct timeline_text *timeline, struct page *page, uint64_t now);
void timeline_text_deinit(struct timeline_text *timeline);
