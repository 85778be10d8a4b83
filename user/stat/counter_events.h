/* The events that can be counted, under the names that perf gives them. */
#pragma once

#include "kernel/perf_event.h"

#define EVENT_NAME_SIZE 36

struct counter_event {
	char name[EVENT_NAME_SIZE]; /* as the user wrote it */
	uint32_t type;
	uint64_t config;
	bool user_only, kernel_only;
	bool supported; /* by this machine */
};

typedef VEC(struct counter_event) counter_event_vec;

/* Appends those of a list such as "cycles:u,faults" that it does not have yet. */
int counter_events_parse(const char *list, counter_event_vec *events, struct error *error);

struct perf_event_attr counter_event_attr(const struct counter_event *event);

/* Sets `supported`, by trying the event on ourselves. */
int counter_event_probe(struct counter_event *event, struct error *error);

/* Whether its count is of nanoseconds. */
static inline bool counter_event_is_clock(const struct counter_event *event)
{
	return event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_TASK_CLOCK ||
						     event->config == PERF_COUNT_SW_CPU_CLOCK);
}
