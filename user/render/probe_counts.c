#include "render/probe_counts.h"

#include "base/clock.h"

#define COUNTS_INTERVAL_NS (10 * NS_PER_SECOND)
#define LINE_REFILL_NS NS_PER_SECOND

/* The more lines all probes have had, the fewer each may have, so that late ones are seen too. */
static const struct {
	size_t all, each;
} allowances[] = { { 30, 20 }, { 50, 3 }, { 70, 1 } };

static struct probe_count *count_of(struct probe_counts *counts, const struct event *hit)
{
	AUTO_FREE char *name = must_printf("%s:%s", hit->provider, hit->name);
	struct probe_count *count = map_get(&counts->by_name, name, strlen(name));

	if (!count) {
		count = must_calloc(1, sizeof(*count));
		map_put(&counts->by_name, name, strlen(name), count);
	}
	return count;
}

/* A long watch gets its lines back, and so does a probe that has been quiet. */
static void refill(struct probe_counts *counts, struct probe_count *count, uint64_t now)
{
	uint64_t lines = (now - counts->refilled_at) / LINE_REFILL_NS;

	counts->lines -= MIN(lines, counts->lines);
	counts->refilled_at = lines ? now : counts->refilled_at;
	if (now - count->last_time > COUNTS_INTERVAL_NS)
		count->lines = 0;
	count->last_time = now;
}

bool probe_counts_absorb(struct probe_counts *counts, const struct event *hit)
{
	struct probe_count *count = count_of(counts, hit);

	refill(counts, count, hit->time);
	/* A line must not overtake earlier hits of its probe that are only counted so far. */
	array_for_each(allowance, allowances)
		if (!count->hits && counts->lines < allowance->all &&
		    count->lines < allowance->each)
			return false;
	if (!counts->waiting.count)
		counts->waiting_since = hit->time;
	if (!count->hits++)
		vec_push(&counts->waiting, count);
	count->many_processes |= count->last.count && count->last.items->event.pid != hit->pid;
	kept_events_drop_oldest(&count->last, count->last.count);
	kept_events_add(&count->last, hit);
	return true;
}

void probe_counts_charge(struct probe_counts *counts, const struct event *hit)
{
	count_of(counts, hit)->lines++;
	counts->lines++;
}

bool probe_counts_are_due(const struct probe_counts *counts, uint64_t now)
{
	return counts->waiting.count && now > counts->waiting_since + COUNTS_INTERVAL_NS;
}

static int by_hits(const void *left, const void *right)
{
	const struct probe_count *const *a = left, *const *b = right;

	return COMPARE((*b)->hits, (*a)->hits) ?: COMPARE((*a)->last_time, (*b)->last_time);
}

void probe_counts_sort(struct probe_counts *counts)
{
	vec_sort(&counts->waiting, by_hits);
}

void probe_counts_clear(struct probe_counts *counts)
{
	vec_for_each(count, &counts->waiting) {
		(*count)->hits = 0;
		(*count)->many_processes = false;
		kept_events_deinit(&(*count)->last);
	}
	vec_free(&counts->waiting);
}

void probe_counts_deinit(struct probe_counts *counts)
{
	probe_counts_clear(counts);
	map_for_each(entry, &counts->by_name)
		free(entry->value);
	map_deinit(&counts->by_name);
}
