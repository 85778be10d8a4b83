#include "model/timeline.h"

#include "base/map.h"
#include "base/text.h"
#include "records.h"

struct rank {
	size_t later_hits;  /* of its probe; SIZE_MAX if the event has no claim to be kept */
	bool probe_is_kept; /* the last of those hits is */
};

/* A disarming ranks first, since the hits before it would mislead without it. */
static struct rank *rank_events(const event_vec *events, const bool *keep)
{
	struct rank *ranks = must_calloc(events->count, sizeof(*ranks));
	AUTO_MAP next_hits = {};

	for (size_t i = events->count; i--;) {
		const struct event *event = &events->items[i];
		AUTO_FREE char *name = NULL;
		const struct rank *next;

		ranks[i].later_hits = event->type == EVENT_DISARMED ? 0 : SIZE_MAX;
		if (event->type != EVENT_PROBE)
			continue;
		name = must_printf("%s:%s", event->provider, event->name);
		next = map_get(&next_hits, name, strlen(name));
		ranks[i] = next ? (struct rank){ next->later_hits + 1, next->probe_is_kept }
				: (struct rank){ 0, keep[i] };
		map_put(&next_hits, name, strlen(name), &ranks[i]);
	}
	return ranks;
}

size_t timeline_keep_each_probe(const event_vec *events, size_t depth, size_t wanted, bool *keep)
{
	AUTO_FREE struct rank *ranks = rank_events(events, keep);
	size_t added = 0;

	for (size_t round = 0; round < 2 * depth; round++) {
		for (size_t i = events->count; i-- && added < wanted;) {
			bool chosen = ranks[i].later_hits == round % depth &&
				      ranks[i].probe_is_kept == (round >= depth);

			added += chosen && !keep[i];
			keep[i] |= chosen;
		}
	}
	return added;
}

static size_t keep_newest(const event_vec *events, size_t wanted, bool *keep)
{
	size_t added = 0;

	for (size_t i = events->count; i-- && added < wanted;) {
		added += !keep[i];
		keep[i] = true;
	}
	return added;
}

void timeline_trim(event_vec *events, size_t size)
{
	AUTO_FREE bool *keep = must_calloc(events->count, sizeof(*keep));
	size_t left = size, kept = 0;

	left -= keep_newest(events, (size + 1) / 2, keep);
	left -= timeline_keep_each_probe(events, FT_LANE_EVENTS, left, keep);
	keep_newest(events, left, keep);
	for (size_t i = 0; i < events->count; i++)
		if (keep[i])
			events->items[kept++] = events->items[i];
	events->count = kept;
}

static bool lists_probe(const struct event *arming, const char *name)
{
	for (size_t i = 0; i < arming->string_count; i++)
		if (streq(arming->strings[i], name))
			return true;
	return false;
}

const struct event *timeline_disarming(const event_vec *events, const struct event *hit,
				       uint64_t time)
{
	AUTO_FREE char *name = must_printf("%s:%s", hit->provider, hit->name);
	const struct event *disarming = NULL;

	vec_for_each(event, events)
		if ((event->type == EVENT_DISARMED || event->type == EVENT_ARMED) &&
		    event->time <= time && lists_probe(event, name))
			disarming = event->type == EVENT_DISARMED ? event : NULL;
	return disarming;
}
