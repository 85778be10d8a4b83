#include "stat/counter_events.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"

#define MAX_TYPO_DISTANCE 3

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id
#define CACHE_EVENT(name, id, operation, result)                                             \
	{                                                                                    \
		name, PERF_TYPE_HW_CACHE,                                                    \
			PERF_COUNT_HW_CACHE_##id | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
				PERF_COUNT_HW_CACHE_RESULT_##result << 16                    \
	}
#define CACHE(name, id)                                                \
	CACHE_EVENT(name "-loads", id, READ, ACCESS),                  \
		CACHE_EVENT(name "-load-misses", id, READ, MISS),      \
		CACHE_EVENT(name "-stores", id, WRITE, ACCESS),        \
		CACHE_EVENT(name "-store-misses", id, WRITE, MISS),    \
		CACHE_EVENT(name "-prefetches", id, PREFETCH, ACCESS), \
		CACHE_EVENT(name "-prefetch-misses", id, PREFETCH, MISS)

static const struct counter_event known_events[] = {
	{ "task-clock", SOFTWARE(TASK_CLOCK) },
	{ "cpu-clock", SOFTWARE(CPU_CLOCK) },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "page-faults", SOFTWARE(PAGE_FAULTS) },
	{ "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", SOFTWARE(EMULATION_FAULTS) },
	{ "cycles", HARDWARE(CPU_CYCLES) },
	{ "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES) },
	{ "bus-cycles", HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "instructions", HARDWARE(INSTRUCTIONS) },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", HARDWARE(BRANCH_MISSES) },
	{ "cache-references", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", HARDWARE(CACHE_MISSES) },
	CACHE("L1-dcache", L1D),
	CACHE("L1-icache", L1I),
	CACHE("LLC", LL),
	CACHE("dTLB", DTLB),
	CACHE("iTLB", ITLB),
	CACHE("branch", BPU),
	CACHE("node", NODE),
};

static int unknown_event(const char *name, struct error *error)
{
	size_t best = MIN(MAX_TYPO_DISTANCE, strlen(name) / 2) + 1;
	const char *nearest = NULL;

	array_for_each(known, known_events) {
		size_t distance = edit_distance(name, known->name);

		if (distance < best) {
			best = distance;
			nearest = known->name;
		}
	}
	error_set(error, EINVAL, "unknown event '%s'", name);
	if (nearest)
		error_hint(error, "did you mean %s?", nearest);
	return -EINVAL;
}

static int parse_event(char *text, struct counter_event *event, struct error *error)
{
	const char *name = strsep(&text, ":");

	array_for_each(known, known_events) {
		if (strcasecmp(name, known->name) != 0)
			continue;
		*event = *known;
		event->user_only = streq(text, "u");
		event->kernel_only = streq(text, "k");
		if (text && !event->user_only && !event->kernel_only)
			return error_set(error, EINVAL, "%s may be followed by :u or :k, not ':%s'",
					 name, text);
		snprintf(event->name, sizeof(event->name), "%s%s%s", name, text ? ":" : "",
			 text ?: "");
		return 0;
	}
	return unknown_event(name, error);
}

int counter_events_parse(const char *list, counter_event_vec *events, struct error *error)
{
	AUTO_FREE char *copy = must_strdup(list);

	for (char *rest = copy, *text; (text = strsep(&rest, ","));) {
		struct counter_event event;
		bool repeated = false;
		int result = parse_event(text, &event, error);

		if (result)
			return result;
		vec_for_each(earlier, events)
			repeated |= streq(earlier->name, event.name);
		if (!repeated)
			vec_push(events, event);
	}
	return 0;
}

struct perf_event_attr counter_event_attr(const struct counter_event *event)
{
	return (struct perf_event_attr){
		.type = event->type,
		.config = event->config,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_kernel = event->user_only,
		.exclude_user = event->kernel_only,
		.exclude_hv = event->user_only || event->kernel_only,
	};
}

int counter_event_probe(struct counter_event *event, struct error *error)
{
	struct perf_event_attr attr = counter_event_attr(event);
	AUTO_CLOSE int fd = -1;

	attr.disabled = 1;
	fd = perf_event_create(attr, 0, -1, 0);
	event->supported = fd >= 0;
	/* Each kind of CPU has its own way to say that it lacks one. */
	if (fd >= 0 || fd == -ENOENT || fd == -EOPNOTSUPP || fd == -ENODEV || fd == -ENXIO ||
	    fd == -EINVAL)
		return 0;
	error_set_errno(error, -fd, "cannot count %s", event->name);
	perf_event_hint(error, fd);
	return fd;
}
