#include "render/crash_timeline.h"

#include "model/timeline.h"
#include "render/event_text.h"

#define NEWEST_LINES 16
#define OLDER_LINES 8
#define OLDER_HITS_OF_A_PROBE 5
#define COLUMN_EVENT 16
#define MAX_NAME_WIDTH 22 /* a longer one moves only its own details */

/* For each event, whether it is shown. */
static bool *choose_events(const struct page *page, const struct report *report)
{
	const event_vec *timeline = &report->timeline;
	bool *shown = must_calloc(timeline->count, sizeof(*shown));

	for (size_t i = timeline->count, lines = 0; i && (lines < NEWEST_LINES || page->verbose);) {
		shown[--i] = true;
		lines += !i || !events_are_equal(&timeline->items[i - 1], &timeline->items[i]);
	}
	timeline_keep_each_probe(timeline, OLDER_HITS_OF_A_PROBE, OLDER_LINES, shown);
	vec_for_each(related, &report->cause.related)
		if (*related < timeline->count)
			shown[*related] = true;
	return shown;
}

static bool is_related(const struct report *report, const struct event *event)
{
	vec_for_each(related, &report->cause.related)
		if (*related == (size_t)(event - report->timeline.items))
			return true;
	return false;
}

static void put_event(struct page *page, const struct report *report, const struct event *event,
		      size_t repeats, size_t name_width)
{
	AUTO_STRBUF before = {};

	text_duration(&before, report->fault.time - event->time);
	page_put(page, STYLE_WARNING, "  %c", is_related(report, event) ? '*' : ' ');
	page_put(page, STYLE_DIM, "%*s%s", (int)(COLUMN_EVENT - 5 - MIN(before.size, 10)), "-",
		 strbuf_string(&before));
	page_tab(page, COLUMN_EVENT);
	event_text_name(page, event);
	page_tab(page, COLUMN_EVENT + name_width + 2);
	if (event->type == EVENT_PROBE &&
	    timeline_disarming(&report->snapshot->events, event, report->fault.time))
		page_put(page, STYLE_WARNING, "(stale) ");
	if (repeats > 1)
		page_put(page, STYLE_PLAIN, "(%zu times) ", repeats);
	event_text_fitted_details(page, event);
	page_end_line(page);
}

void crash_timeline_text(struct page *page, const struct report *report)
{
	const struct event *events = report->timeline.items;
	size_t count = report->timeline.count, name_width = 0, hidden = 0;
	AUTO_FREE bool *shown = choose_events(page, report);

	for (size_t i = 0; i < count; i++) {
		hidden += !shown[i];
		if (shown[i])
			name_width = MAX(name_width,
					 MIN(event_text_name_width(&events[i]), MAX_NAME_WIDTH));
	}
	if (hidden)
		page_paragraph(page, COLUMN_EVENT, STYLE_DIM,
			       "... %zu earlier; --verbose shows them", hidden);
	for (size_t i = 0, repeats = 1; i < count; i++) {
		if (!shown[i])
			continue;
		if (!page->verbose && i + 1 < count && shown[i + 1] &&
		    events_are_equal(&events[i], &events[i + 1])) {
			repeats++;
			continue;
		}
		put_event(page, report, &events[i], repeats, name_width);
		repeats = 1;
	}
}
