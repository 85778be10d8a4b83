/* What one group's counters came to over a span of time, and how that is shown. */
#pragma once

#include "render/page.h"
#include "stat/counters.h"

struct count {
	const struct counter_event *event;
	bool supported;
	bool known; /* not so if it never had a counter while the group ran */
	uint64_t value, raw;
	double running;
};

struct counts {
	const char *title;
	const char *cgroup; /* or NULL */
	pid_t pid;	    /* or 0 */
	const char *comm;
	uint64_t time;	      /* of the span's end, in ns since 1970 */
	uint64_t from, until; /* ns since counting began */
	bool interval;
	VEC(struct count) counts;
};

/* The count between two readings, scaled up if the event had to share its counter. */
struct count count_between(const struct counter_event *event, const struct counter_reading *before,
			   const struct counter_reading *after);

void counts_text(struct page *page, const struct counts *counts);
void counts_json(struct strbuf *out, const struct counts *counts);
