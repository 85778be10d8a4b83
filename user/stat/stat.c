#include "stat/stat.h"

#include <errno.h>

#include "base/clock.h"
#include "kernel/cpu_watch.h"
#include "stat/counts.h"
#include "stat/groups.h"

/* How often we look for groups that have ended, and for CPUs that have come online. */
#define ROUND_NS (200 * NS_PER_MS)

struct counting {
	const struct counting_options *options;
	struct timed_run run;
	counted_group_vec groups;
	struct cpu_watch cpus;
	uint64_t reported_until;
	bool wrote_table;
};

/* Appends the counts since the last call, unless `counts` is NULL. */
static int read_group(const struct counting *c, struct counted_group *group, struct counts *counts,
		      struct error *error)
{
	for (size_t i = 0; i < c->options->events.count; i++) {
		const struct counter_event *event = &c->options->events.items[i];
		struct counter_reading now;
		int result = counters_read(&group->counters, i, &now);

		if (result)
			return error_set_errno(error, -result, "cannot read %s of %s", event->name,
					       group->title);
		if (counts)
			vec_push(&counts->counts,
				 event->supported ? count_between(event, &group->reported[i], &now)
						  : (struct count){ event });
		group->reported[i] = now;
	}
	return 0;
}

static int report_group(struct counting *c, struct counted_group *group, struct counts counts,
			struct error *error)
{
	struct output *output = &c->run.output;
	int result = read_group(c, group, &counts, error);

	counts.title = group->title;
	counts.cgroup = group->cgroup ? group->cgroup->path : NULL;
	counts.pid = group->pid;
	counts.comm = group->pid ? group->comm : NULL;
	if (!result && output->json) {
		counts_json(&output->page.text, &counts);
	} else if (!result) {
		strbuf_puts(&output->page.text, c->wrote_table ? "\n" : "");
		counts_text(&output->page, &counts);
		c->wrote_table = true;
	}
	vec_free(&counts.counts);
	group->finished = group->ended;
	/* An open counter keeps the kernel from freeing a cgroup. */
	if (group->finished)
		counters_close(&group->counters);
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
	vec_for_each(group, &c->groups)
		if (!result && !group->finished)
			result = report_group(c, group, span, error);
	return result ?: output_flush(&c->run.output, 0, error);
}

/* As in a watch, JSON begins with a ready record and ends with a summary. */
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
	int exit_fd = -1;

	vec_for_each(group, &c->groups) {
		if (group->ended)
			continue;
		if (group->cgroup && !cgroup_exists(group->cgroup)) {
			notice("%s has been removed; its counts end here", group->title);
			group->ended = true;
		} else if (c->run.target.processes.count) {
			int fd = counters_exit_fd(&group->counters);

			group->ended = fd < 0;
			exit_fd = MAX(exit_fd, fd);
		}
		all_ended &= group->ended;
	}
	c->run.over |= all_ended;
	return exit_fd;
}

static int follow_cpus(struct counting *c, struct error *error)
{
	AUTO_VEC int_vec cpus = {};
	int result;

	/* A thread's counters go with it to any CPU. */
	if (c->run.target.command.pid || c->run.target.processes.count)
		return 0;
	result = cpu_watch_poll(&c->cpus, &cpus, error);
	result = result ?: counted_groups_add_cpus(&c->groups, &cpus, error);
	vec_for_each(cpu, &cpus)
		if (c->run.start)
			notice("CPU %d has come online; the counts lack up to %.1f s of what ran "
			       "there",
			       *cpu, (double)ROUND_NS / NS_PER_SECOND);
	return result;
}

static int count_until_over(struct counting *c, struct error *error)
{
	uint64_t interval = c->options->interval, next_report = interval ?: UINT64_MAX;
	struct pollfd exit_poll = { find_ended(c) };
	int result = 0;

	while (!c->run.over && !result) {
		timed_run_wait(&c->run, &exit_poll, 1,
			       MIN(next_report, timed_run_elapsed(&c->run) + ROUND_NS));
		exit_poll.fd = find_ended(c);
		result = follow_cpus(c, error);
		if (!result && interval && !c->run.over &&
		    timed_run_elapsed(&c->run) >= next_report) {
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

	vec_for_each(event, &c->options->events)
		if (!event->supported)
			strbuf_printf(&names, "%s%s", names.size ? ", " : "", event->name);
	if (!names.size || !c->options->events_named)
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

	vec_for_each(event, events)
		result = result ?: counter_event_probe(event, error);
	result = result ?: counted_groups_open(&c->groups, &c->run.target, events, error);
	result = result ?: follow_cpus(c, error);
	result = result ?: output_open(&c->run.output, &c->options->run.output, error);
	/* They were opened one after another. A first reading gives them all the same start. */
	vec_for_each(group, &c->groups)
		result = result ?: read_group(c, group, NULL, error);
	return result ?: write_marker(c, EVENT_READY, error);
}

/* A run may last until Ctrl-C, so it names unsupported events now, and ends if all of them are. */
static void warn_of_unsupported(struct counting *c)
{
	struct error lack;

	if (c->run.target.command.pid || !check_support(c, &lack))
		return;
	vec_for_each(event, &c->options->events)
		if (event->supported)
			return notice("%s; counting the rest", lack.message);
	c->run.over = true;
}

static int count(struct counting *c, struct error *error)
{
	struct error later;
	int result;

	warn_of_unsupported(c);
	result = timed_run_start(&c->run, error) ?: count_until_over(c, error);
	if (!result)
		return write_marker(c, EVENT_SUMMARY, error);
	write_marker(c, EVENT_SUMMARY, &later);
	return result;
}

int counting_run(const struct counting_options *options, int *command_status, struct error *error)
{
	struct counting c = { options };
	int result = timed_run_init(&c.run, &options->run, error);

	result = result ?: start_counting(&c, error);
	result = result ?: count(&c, error);
	result = result ?: check_support(&c, error);
	counted_groups_close(&c.groups);
	cpu_watch_deinit(&c.cpus);
	*command_status = timed_run_end(&c.run, result, error);
	return result;
}
