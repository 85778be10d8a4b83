/* Choosing among a process's events, which are in order, where not all of them can be kept. */
#pragma once

#include "model/event.h"

/*
 * Sets keep[i] for up to `wanted` more events, so that every probe is seen: first the last hit of
 * each probe, then the one before it, and so on, back to `depth` hits. Probes that have no event
 * kept yet go through all that first. Returns how many it set.
 */
size_t timeline_keep_each_probe(const event_vec *events, size_t depth, size_t wanted, bool *keep);

/* Cuts a timeline to `size` events. Half are the newest, and quiet probes come first for the rest.
 */
void timeline_trim(event_vec *events, size_t size);

/* The event that disarmed a hit's probe, if that was still disarmed at `time`; or NULL. */
const struct event *timeline_disarming(const event_vec *events, const struct event *hit,
				       uint64_t time);
