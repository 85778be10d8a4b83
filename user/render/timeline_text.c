#include "render/timeline_text.h"

#include <inttypes.h>

#include "base/clock.h"

#define BURST_LINES 20
#define COUNT_LINES 12
#define GAP_LINES 4
#define BURST_NS NS_PER_SECOND
#define PAUSE_NS (100 * NS_PER_MS)

enum {
	COLUMN_COMM = 24,
	COLUMN_NAME = 40,
	COLUMN_DETAILS = 64,
};

static void begin_line(struct page *page, const struct event *event)
{
	page_time(page, event->time, 6);
	if (event->pid) {
		page_put(page, STYLE_PLAIN, " %7" PRIu32, event->pid);
		page_tab(page, COLUMN_COMM);
		page_put(page, STYLE_PLAIN, "%s", event->comm);
	}
	page_tab(page, COLUMN_NAME);
	event_text_name(page, event);
	page_tab(page, COLUMN_DETAILS);
}

static void write_count(struct timeline_text *timeline, struct page *page)
{
	const struct event *last;

	if (!timeline->folded || !timeline->last.items)
		return;
	last = &timeline->last.items->event;
	begin_line(page, last);
	if (timeline->folded > 1)
		page_put(page, STYLE_DIM, "... %" PRIu64 " more%s", timeline->folded,
			 timeline->folded_differ ? ", the last: " : " of the same");
	if (timeline->folded == 1 || timeline->folded_differ)
		event_text_details(page, last);
	page_end_line(page);
	if (timeline->brief && last->type == EVENT_PROBE)
		probe_counts_charge(&timeline->counts, last);
	timeline->folded = 0;
	timeline->folded_differ = false;
}

static void write_probe_count(struct page *page, const struct probe_count *count, uint64_t time)
{
	struct event last = count->last.items->event;

	last.time = time;
	last.pid = count->many_processes ? 0 : last.pid;
	begin_line(page, &last);
	page_put(page, STYLE_DIM, "... %" PRIu64 " more%s", count->hits,
		 last.arg_count ? ", the last: " : "");
	event_text_details(page, &last);
	page_end_line(page);
}

static void write_probe_counts(struct timeline_text *timeline, struct page *page)
{
	const probe_count_vec *waiting = &timeline->counts.waiting;
	uint64_t other_hits = 0;

	probe_counts_sort(&timeline->counts);
	for (size_t i = 0; i < waiting->count; i++) {
		if (i < COUNT_LINES)
			write_probe_count(page, waiting->items[i], timeline->time);
		else
			other_hits += waiting->items[i]->hits;
	}
	if (other_hits) {
		page_time(page, timeline->time, 6);
		page_tab(page, COLUMN_NAME);
		page_put(page, STYLE_DIM,
			 "... %" PRIu64
			 " more of %zu other probe%s; --probe or --verbose shows them",
			 other_hits, waiting->count - COUNT_LINES,
			 plural(waiting->count - COUNT_LINES));
		page_end_line(page);
	}
	probe_counts_clear(&timeline->counts);
}

void timeline_text_settle(struct timeline_text *timeline, struct page *page, uint64_t now)
{
	bool counts_due = probe_counts_are_due(&timeline->counts, now);

	if (timeline->folded && (counts_due || now > timeline->last.items->event.time + PAUSE_NS ||
				 now > timeline->folded_since + BURST_NS))
		write_count(timeline, page);
	if (counts_due)
		write_probe_counts(timeline, page);
}

static void write_or_fold(struct timeline_text *timeline, struct page *page,
			  const struct event *event)
{
	struct event *last = timeline->last.count ? &timeline->last.items->event : NULL;
	bool may_fold = event->type == EVENT_PROBE ? timeline->brief : !page->verbose;
	bool alike = last && may_fold && events_are_alike(last, event);
	bool equal = alike && events_are_equal(last, event);

	if (!alike || event->time - timeline->burst_start > BURST_NS) {
		write_count(timeline, page);
		timeline->burst_start = event->time;
		timeline->burst_lines = 0;
	}
	if (equal || timeline->burst_lines >= BURST_LINES) {
		timeline->folded_since = timeline->folded++ ? timeline->folded_since : event->time;
		timeline->folded_differ |= !equal;
	} else {
		write_count(timeline, page);
		begin_line(page, event);
		event_text_details(page, event);
		page_end_line(page);
		timeline->burst_lines++;
		if (timeline->brief && event->type == EVENT_PROBE)
			probe_counts_charge(&timeline->counts, event);
	}
	if (equal) {
		last->time = event->time;
		comm_copy(last->comm, event->comm);
		return;
	}
	kept_events_drop_oldest(&timeline->last, timeline->last.count);
	kept_events_add(&timeline->last, event);
}

static void write_gaps(struct page *page, const arming_gaps_vec *all, uint64_t time)
{
	size_t shown = page->verbose ? all->count : MIN(all->count, GAP_LINES);

	for (size_t i = 0; i < shown; i++) {
		const struct arming_gaps *gaps = &all->items[i];

		page_time(page, time, 6);
		page_tab(page, COLUMN_NAME);
		page_put(page, STYLE_WARNING, "gaps");
		page_tab(page, COLUMN_DETAILS);
		page_put(page, STYLE_PLAIN,
			 "hits may be missing: %s ran unarmed %" PRIu64 " time%s, for ",
			 base_name(gaps->module), gaps->count, plural(gaps->count));
		text_duration(&page->text, gaps->nanoseconds);
		page_put(page, STYLE_PLAIN, " in all; %stry --prearm %s",
			 gaps->cannot_prearm ? "link it with -z separate-loadable-segments, and "
					     : "",
			 gaps->module);
		if (i + 1 == shown && shown < all->count)
			page_put(page, STYLE_PLAIN, " (and %zu more files)", all->count - shown);
		page_end_line(page);
	}
}

void timeline_text_add(struct timeline_text *timeline, struct page *page, const struct event *event)
{
	timeline->time = event->time;
	if (event->type == EVENT_SUMMARY) {
		timeline_text_settle(timeline, page, UINT64_MAX);
		write_gaps(page, &event->totals->gaps, event->time);
	}
	if (!timeline->brief || event->type != EVENT_PROBE ||
	    !probe_counts_absorb(&timeline->counts, event))
		write_or_fold(timeline, page, event);
}

void timeline_text_deinit(struct timeline_text *timeline)
{
	probe_counts_deinit(&timeline->counts);
	kept_events_deinit(&timeline->last);
}
