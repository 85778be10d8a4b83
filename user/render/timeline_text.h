/*
 * The live timeline, a line for each event. Repeats of one event become a count. So does a burst of
 * one probe with changing arguments, once it has taken more lines than anyone could read.
 */
#pragma once

#include "render/event_text.h"

/* Empty when zeroed. */
struct timeline_text {
	kept_event_vec last; /* the latest event, if there was one */
	uint64_t burst_start;
	size_t burst_lines;
	uint64_t folded, folded_since;
	bool folded_differ;
};

void timeline_text_add(struct timeline_text *timeline, struct page *page,
		       const struct event *event);
/* Writes the count of a run that has paused or gone on for long; with UINT64_MAX, of any. */
void timeline_text_settle(struct timeline_text *timeline, struct page *page, uint64_t now);
void timeline_text_deinit(struct timeline_text *timeline);
