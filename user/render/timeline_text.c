#include "render/timeline_text.h"

#include <inttypes.h>

#include "base/clock.h"

#define BURST_LINES 20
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
	timeline->folded = 0;
	timeline->folded_differ = false;
}

void timeline_text_settle(struct timeline_text *timeline, struct page *page, uint64_t now)
{
	if (timeline->folded && (now > timeline->last.items->event.time + PAUSE_NS ||
				 now > timeline->folded_since + BURST_NS))
		write_count(timeline, page);
}

void timeline_text_add(struct timeline_text *timeline, struct page *page, const struct event *event)
{
	struct event *last = timeline->last.count ? &timeline->last.items->event : NULL;
	bool alike = last && !page->verbose && events_are_alike(last, event);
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
	}
	if (equal) {
		last->time = event->time;
		comm_copy(last->comm, event->comm);
		return;
	}
	kept_events_drop_oldest(&timeline->last, timeline->last.count);
	kept_events_add(&timeline->last, event);
}

void timeline_text_deinit(struct timeline_text *timeline)
{
	kept_events_deinit(&timeline->last);
}
