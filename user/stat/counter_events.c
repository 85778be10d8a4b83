#include "stat/counter_events.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"

#define MAX_TYPO_DISTANCE 3

#define HARDWARE(name, id)                                   \
	{                                                    \
		name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id \
	}
#define SOFTWARE(name, id)                                   \
	{                                                    \
		name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id \
	}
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
	SOFTWARE("task-clock", TASK_CLOCK),
	SOFTWARE("cpu-clock", CPU_CLOCK),
	SOFTWARE("context-switches", CONTEXT_SWITCHES),
	SOFTWARE("cs", CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", CPU_MIGRATIONS),
	SOFTWARE("migrations", CPU_MIGRATIONS),
	SOFTWARE("page-faults", PAGE_FAULTS),
	SOFTWARE("faults", PAGE_FAULTS),
	SOFTWARE("minor-faults", PAGE_FAULTS_MIN),
	SOFTWARE("major-faults", PAGE_FAULTS_MAJ),
	SOFTWARE("alignment-faults", ALIGNMENT_FAULTS),
	SOFTWARE("emulation-faults", EMULATION_FAULTS),
	HARDWARE("cycles", CPU_CYCLES),
	HARDWARE("cpu-cycles", CPU_CYCLES),
	HARDWARE("ref-cycles", REF_CPU_CYCLES),
	HARDWARE("bus-cycles", BUS_CYCLES),
	HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND),
	HARDWARE("instructions", INSTRUCTIONS),
	HARDWARE("branches", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-instructions", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", BRANCH_MISSES),
	HARDWARE("cache-references", CACHE_REFERENCES),
	HARDWARE("cache-misses", CACHE_MISSES),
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

int counter_event_probe(const struct counter_event *event, bool *supported, struct error *error)
{
	struct perf_event_attr attr = counter_event_attr(event);
	AUTO_CLOSE int fd = -1;

	attr.disabled = 1;
	fd = perf_event_create(attr, 0, -1, 0);
	*supported = fd >= 0;
	/* Each kind of CPU has its own way to say that it lacks one. */
	if (fd >= 0 || fd == -ENOENT || fd == -EOPNOTSUPP || fd == -ENODEV || fd == -ENXIO ||
	    fd == -EINVAL)
		return 0;
	error_set_errno(error, -fd, "cannot count %s", event->name);
	perf_event_hint(error, fd);
	return fd;
}
