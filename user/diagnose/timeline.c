#include "diagnose/timeline.h"

#include "base/map.h"
#include "base/text.h"
#include "model/timeline.h"

#define NAMED_PROBES 4

/* The copy of the history that was made soonest after the fault has lost the least of it. */
static const struct probe_history *history_for(const struct snapshot *snapshot, uint64_t time)
{
	const struct probe_history *best = NULL;

	vec_for_each(history, &snapshot->histories)
		if (history->time >= time && (!best || history->time < best->time))
			best = history;
	return best;
}

static const struct probe_history *last_history(const struct snapshot *snapshot)
{
	const struct probe_history *last = snapshot->histories.items;

	vec_for_each(history, &snapshot->histories)
		if (history->time > last->time)
			last = history;
	return last;
}

static void note_stale_events(struct report *report)
{
	AUTO_STRBUF names = {};
	AUTO_STRBUF since = {};
	AUTO_MAP seen = {};
	uint64_t latest = 0;

	vec_for_each(hit, &report->timeline) {
		const struct event *disarming =
			hit->type == EVENT_PROBE ? timeline_disarming(&report->snapshot->events,
								      hit, report->fault.time)
						 : NULL;
		AUTO_FREE char *name =
			disarming ? must_printf("%s:%s", hit->provider, hit->name) : NULL;

		if (!name || map_get(&seen, name, strlen(name)))
			continue;
		if (seen.count < NAMED_PROBES)
			strbuf_printf(&names, "%s%s", seen.count ? ", " : "", name);
		map_put(&seen, name, strlen(name), hit);
		latest = MAX(latest, disarming->time);
	}
	if (!seen.count)
		return;
	text_duration(&since, report->fault.time - latest);
	vec_push(&report->notes,
		 arena_printf(&report->arena,
			      "the events of %s%s are stale, and not the last that fired: %s "
			      "disarmed %s or more before the crash; --probe keeps a probe armed",
			      strbuf_string(&names), seen.count > NAMED_PROBES ? " and others" : "",
			      seen.count > 1 ? "those were" : "it was", strbuf_string(&since)));
}

void timeline_build(struct report *report)
{
	const struct snapshot *snapshot = report->snapshot;
	const struct probe_history *history = history_for(snapshot, report->fault.time);
	const event_vec none = {}, *probes = history ? &history->events : &none;
	const event_vec *rest = history ? &last_history(snapshot)->events : &none;
	event_vec *timeline = &report->timeline;
	uint64_t oldest = UINT64_MAX;

	/* A copy that was made at a fault has only the newest part of the ring, and no lanes. */
	vec_for_each(event, probes)
		oldest = MIN(oldest, event->time);
	vec_for_each(event, rest)
		if (event->time < oldest && event->time <= report->fault.time)
			vec_push(timeline, *event);
	vec_for_each(event, probes)
		if (event->time <= report->fault.time)
			vec_push(timeline, *event);
	vec_for_each(event, &snapshot->events)
		if (event->time <= report->fault.time)
			vec_push(timeline, *event);
	vec_sort(timeline, event_compare_time);
	timeline_trim(timeline, snapshot->history_size);
	note_stale_events(report);
}
