#include "stat/counts.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/json.h"

#define VALUE_WIDTH 20
#define RUNNING_COLUMN 52
#define CACHE_MISS_BIT (PERF_COUNT_HW_CACHE_RESULT_MISS << 16)

struct count count_between(const struct counter_event *event, const struct counter_reading *before,
			   const struct counter_reading *after)
{
	uint64_t enabled = after->enabled - before->enabled, raw = after->value - before->value;
	uint64_t running = after->running - before->running;
	struct count count = { event, true, true, raw, raw, 1 };

	/* A software event is never multiplexed, even if a cgroup's times suggest that it was. */
	if (event->type == PERF_TYPE_SOFTWARE || running >= enabled)
		return count;
	count.known = running > 0;
	count.running = (double)running / (double)enabled;
	count.value = running ? (uint64_t)((unsigned __int128)raw * enabled / running) : 0;
	return count;
}

void counts_json(struct strbuf *out, const struct counts *counts)
{
	vec_for_each(count, &counts->counts) {
		json_open(out, NULL, '{');
		json_string(out, "type", "counter");
		json_time(out, "time", counts->time);
		json_nonzero(out, "pid", counts->pid);
		json_nonzero(out, "tid", counts->pid);
		json_string(out, "comm", counts->comm);
		json_string(out, "cgroup", counts->cgroup);
		json_string(out, "event", count->event->name);
		if (count->known) {
			json_uint(out, "value", count->value);
			json_uint(out, "raw", count->raw);
		} else {
			json_null(out, "value");
			json_null(out, "raw");
		}
		json_float(out, "running", count->running, false);
		json_bool(out, "supported", count->supported);
		json_uint(out, "duration", counts->until - counts->from);
		json_end_record(out);
	}
}

static void put_grouped(struct strbuf *out, uint64_t value)
{
	if (value >= 1000) {
		put_grouped(out, value / 1000);
		strbuf_putc(out, ',');
	}
	strbuf_put_uint(out, value % 1000, value >= 1000 ? 3 : 1);
}

static void put_value(struct strbuf *out, const struct count *count)
{
	if (!count->known) {
		strbuf_puts(out, count->supported ? "not counted" : "not supported");
	} else if (counter_event_is_clock(count->event)) {
		put_grouped(out, count->value / NS_PER_MS);
		strbuf_printf(out, ".%02" PRIu64 " ms", count->value / 10000 % 100);
	} else {
		put_grouped(out, count->value);
	}
}

/* The event that another is best seen against, as instructions are against cycles. */
static const struct count *find_base(const struct counts *counts, const struct counter_event *event)
{
	bool hardware = event->type == PERF_TYPE_HARDWARE;
	uint64_t config;

	if (event->type == PERF_TYPE_HW_CACHE && (event->config & CACHE_MISS_BIT))
		config = event->config & ~CACHE_MISS_BIT;
	else if (hardware && event->config == PERF_COUNT_HW_INSTRUCTIONS)
		config = PERF_COUNT_HW_CPU_CYCLES;
	else if (hardware && event->config == PERF_COUNT_HW_BRANCH_MISSES)
		config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
	else if (hardware && event->config == PERF_COUNT_HW_CACHE_MISSES)
		config = PERF_COUNT_HW_CACHE_REFERENCES;
	else
		return NULL;
	vec_for_each(other, &counts->counts)
		if (other->value && other->event->type == event->type &&
		    other->event->config == config && other->event->user_only == event->user_only &&
		    other->event->kernel_only == event->kernel_only)
			return other;
	return NULL;
}

static void put_meaning(struct page *page, const struct counts *counts, const struct count *count)
{
	double value = (double)count->value, span = (double)MAX(counts->until - counts->from, 1);
	const struct count *base = find_base(counts, count->event);
	AUTO_STRBUF rate = {};

	if (counter_event_is_clock(count->event)) {
		page_put(page, STYLE_DIM, "%.3f CPUs", value / span);
	} else if (!base) {
		put_grouped(&rate, (uint64_t)(value * NS_PER_SECOND / span + 0.5));
		page_put(page, STYLE_DIM, "%s a second", strbuf_string(&rate));
	} else if (count->event->config == PERF_COUNT_HW_INSTRUCTIONS) {
		page_put(page, STYLE_DIM, "%.2f a cycle", value / (double)base->value);
	} else {
		page_put(page, STYLE_DIM, "%.2f%% of %s", 100 * value / (double)base->value,
			 base->event->name);
	}
}

static void put_row(struct page *page, const struct counts *counts, const struct count *count)
{
	AUTO_STRBUF value = {};

	put_value(&value, count);
	page_put(page, count->known ? STYLE_BOLD : STYLE_DIM, "%*s", VALUE_WIDTH,
		 strbuf_string(&value));
	page_put(page, STYLE_NAME, "  %s", count->event->name);
	if (count->supported) {
		page_tab(page, RUNNING_COLUMN);
		page_put(page, count->running < 1 ? STYLE_WARNING : STYLE_PLAIN, "%6.1f%%  ",
			 100 * count->running);
	}
	if (count->known)
		put_meaning(page, counts, count);
	page_end_line(page);
}

void counts_text(struct page *page, const struct counts *counts)
{
	page_put(page, STYLE_BOLD, "%s", counts->title);
	if (counts->interval)
		page_put(page, STYLE_PLAIN, ", from %.3f to", (double)counts->from / NS_PER_SECOND);
	else
		page_put(page, STYLE_PLAIN, ", for");
	page_put(page, STYLE_PLAIN, " %.3f s", (double)counts->until / NS_PER_SECOND);
	page_end_line(page);
	page_put(page, STYLE_DIM, "%*s  EVENT", VALUE_WIDTH, "VALUE");
	page_tab(page, RUNNING_COLUMN);
	page_put(page, STYLE_DIM, "RUNNING");
	page_end_line(page);
	/* Only the first interval lists the events that the machine lacks. */
	vec_for_each(count, &counts->counts)
		if (count->supported || !counts->from)
			put_row(page, counts, count);
}
