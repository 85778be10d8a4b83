#include "stat/stat.h"

#include <errno.h>

#include "base/clock.h"
#include "stat/counted.h"
#include "stat/counts.h"

/* How often we look for subjects that have ended. */
#define ROUND_NS (200 * NS_PER_MS)

struct counting {
	const struct counting_options *options;
	struct timed_run run;
	bool *supported;
	subject_vec subjects;
	uint64_t reported_until;
	bool wrote_table;
};

/* Appends the counts since the last call, unless `counts` is NULL. */
static int read_subject(const struct counting *c, struct subject *subject, struct counts *counts,
			struct error *error)
{
	for (size_t i = 0; i < c->options->events.count; i++) {
		const struct counter_event *event = &c->options->events.items[i];
		struct counter_reading now;
		int result = counters_read(&subject->counters, i, &now);

		if (result)
			return error_set_errno(error, -result, "cannot read %s of %s", event->name,
					       subject->title);
		if (counts)
			vec_push(&counts->counts,
				 c->supported[i] ? count_between(event, &subject->reported[i], &now)
						 : (struct count){ event });
		subject->reported[i] = now;
	}
	return 0;
}

static int report_subject(struct counting *c, struct subject *subject, struct counts counts,
			  struct error *error)
{
	struct output *output = &c->run.output;
	int result = read_subject(c, subject, &counts, error);

	counts.title = subject->title;
	counts.cgroup = subject->cgroup ? subject->cgroup->path : NULL;
	counts.pid = subject->pid;
	counts.comm = subject->pid ? subject->comm : NULL;
	if (!result && output->json) {
		counts_json(&output->page.text, &counts);
	} else if (!result) {
		strbuf_puts(&output->page.text, c->wrote_table ? "\n" : "");
		counts_text(&output->page, &counts);
		c->wrote_table = true;
	}
	vec_free(&counts.counts);
	subject->finished = subject->ended;
	/* An open counter keeps the kernel from freeing a cgroup. */
	if (subject->finished)
		counters_close(&subject->counters);
	return result;
}

static int report(struct counting *c, struct error *error)
{
	struct counts span = { .time = clock_ns(CLOCK_REALTIME),
			       .from = c->reported_until,
			       .until = timed_run_elapsed(&c->run),
			       .interval = c->options->interval };
	int result = 0;

	c->reported_until = span.until;
	vec_for_each(subject, &c->subjects)
		if (!result && !subject->finished)
			result = report_subject(c, subject, span, error);
	return result ?: output_flush(&c->run.output, 0, error);
}

/* As in a watch, a program is told when counting has begun and when it is complete. */
static int write_marker(struct counting *c, enum event_type type, struct error *error)
{
	if (c->run.output.json)
		output_event(&c->run.output, &(struct event){ type, clock_ns(CLOCK_REALTIME),
							      .totals = &(struct totals){} });
	return output_flush(&c->run.output, 0, error);
}

/* Returns a descriptor that hangs up no later than the last process ends, or -1. */
static int find_ended(struct counting *c)
{
	bool all_ended = true;
	int life_fd = -1;

	vec_for_each(subject, &c->subjects) {
		if (subject->ended)
			continue;
		if (subject->cgroup && !cgroup_exists(subject->cgroup)) {
			notice("%s has been removed; its counts end here", subject->title);
			subject->ended = true;
		} else if (c->run.target.processes.count) {
			int fd = counters_life_fd(&subject->counters);

			subject->ended = fd < 0;
			life_fd = MAX(life_fd, fd);
		}
		all_ended &= subject->ended;
	}
	c->run.over |= all_ended;
	return life_fd;
}

static int count_until_over(struct counting *c, struct error *error)
{
	uint64_t interval = c->options->interval, next_report = interval ?: UINT64_MAX;
	struct pollfd life = { find_ended(c) };
	int result = 0;

	while (!c->run.over && !result) {
		timed_run_wait(&c->run, &life, 1,
			       MIN(next_report, timed_run_elapsed(&c->run) + ROUND_NS));
		life.fd = find_ended(c);
		if (interval && !c->run.over && timed_run_elapsed(&c->run) >= next_report) {
			result = report(c, error);
			/* Intervals keep to their grid, even after one that we were late for. */
			next_report = (c->reported_until / interval + 1) * interval;
		}
	}
	return result ?: report(c, error);
}

static int check_support(const struct counting *c, struct error *error)
{
	AUTO_STRBUF names = {};

	for (size_t i = 0; c->options->events_named && i < c->options->events.count; i++)
		if (!c->supported[i])
			strbuf_printf(&names, "%s%s", names.size ? ", " : "",
				      c->options->events.items[i].name);
	if (!names.size)
		return 0;
	error_set(error, EOPNOTSUPP, "this machine cannot count %s", strbuf_string(&names));
	error_hint(error, "a CPU has only some events, and a virtual machine often has none");
	error_hint(error,
		   "leave out of -e what it lacks; task-clock, faults and switches always work");
	return -EOPNOTSUPP;
}

static int start_counting(struct counting *c, struct error *error)
{
	const counter_event_vec *events = &c->options->events;
	int result = 0;

	for (size_t i = 0; !result && i < events->count; i++)
		result = counter_event_probe(&events->items[i], &c->supported[i], error);
	result = result ?: subjects_open(&c->subjects, &c->run.target, events, c->supported, error);
	result = result ?: output_open(&c->run.output, &c->options->run.output, error);
	/* They were opened one after another, and begin together. */
	vec_for_each(subject, &c->subjects)
		result = result ?: read_subject(c, subject, NULL, error);
	return result ?: write_marker(c, EVENT_READY, error);
}

/* A run that may last until Ctrl-C says at once what it lacks, and ends if that is everything. */
static void warn_of_lack(struct counting *c)
{
	struct error lack;

	if (c->run.target.command.pid || !check_support(c, &lack))
		return;
	if (memchr(c->supported, true, c->options->events.count))
		notice("%s; counting the rest", lack.message);
	else
		c->run.over = true;
}

static int count(struct counting *c, struct error *error)
{
	struct error later;
	int result;

	warn_of_lack(c);
	result = timed_run_start(&c->run, error) ?: count_until_over(c, error);
	if (!result)
		return write_marker(c, EVENT_SUMMARY, error);
	write_marker(c, EVENT_SUMMARY, &later);
	return result;
}

int counting_run(const struct counting_options *options, int *command_status, struct error *error)
{
	AUTO_FREE bool *supported = must_calloc(options->events.count, sizeof(bool));
	struct counting c = { options, .supported = supported };
	int result = timed_run_init(&c.run, &options->run, error);

	result = result ?: start_counting(&c, error);
	result = result ?: count(&c, error);
	result = result ?: check_support(&c, error);
	subjects_close(&c.subjects);
	*command_status = timed_run_end(&c.run, result, error);
	return result;
}
