#include "watch/backlog.h"

#include "target/decode.h"

#define BUSY_SLEEP_US 50
#define READING_CAPTURES 1 /* no record ends there */

struct backlog *backlog_create(struct pin *pin, struct watch *running, watch_death_fn *on_death)
{
	struct backlog *b = must_calloc(1, sizeof(*b));
	const struct tracing *tracing = &running->tracing;

	b->pin = pin;
	b->running = running;
	b->options.history_size = running->options->history_size;
	b->options.reports = running->options->reports & pin->set.label->reports;
	b->options.records_output = pin->set.label->records_output;
	b->watch.options = &b->options;
	b->watch.on_death = on_death;
	b->watch.tracing.tracer = tracing->tracer;
	b->watch.tracing.cache = tracing->cache;
	b->watch.tracing.processes =
		(struct processes){ .tracer = tracing->tracer,
				    .cache = tracing->cache,
				    .to_wall_clock = tracing->processes.to_wall_clock };
	return b;
}

/* What the records have told of it, with the rest from its capture. */
static struct watched *process_of(struct backlog *b, const struct capture *capture,
				  const struct ft_exit *exit)
{
	struct processes *table = &b->watch.tracing.processes;
	struct watched *process = processes_find(table, (pid_t)exit->header.pid);
	bool may_be_stale = b->pin->set.label->counted.lost_lifecycle && capture->header.time;

	/* With records lost, it may be of an earlier process or of an earlier program. */
	if (!process || process->since < exit->birth)
		process = processes_add(table, (pid_t)exit->header.pid, exit->birth);
	if (may_be_stale || !process->exe) {
		process->exe = NULL;
		process->argv.count = 0;
		vec_for_each(argument, &capture->argv)
			vec_push(&process->argv, arena_strdup(&process->arena, *argument));
	}
	if (!process->start_time)
		process->start_time = watch_wall_time(&b->watch, exit->birth);
	if (!process->root)
		process->root = file_cache_acquire_root(table->cache, 0, &capture->root);
	return process;
}

static void note_missing_parts(struct backlog *b, struct capture *capture)
{
	struct snapshot *snapshot = &capture->snapshot;

	b->note = NULL;
	if (b->pin->set.exits_only) {
		b->note = "its capture was made by an incompatible daemon, and could not be read";
	} else if (capture->header.time <= b->pin->set.label->cut_until) {
		snapshot->mappings_partial = capture->header.time;
	} else {
		/* Only the daemon that armed the probes knew what their numbers stand for. */
		if (capture->histories.count)
			b->note = "its probes' events ended with the daemon that had armed them";
		return;
	}
	snapshot->lost_records = MAX(snapshot->lost_records, 1);
}

static void on_exit_record(struct backlog *b, const struct ft_exit *exit)
{
	struct pinned_set *set = &b->pin->set;
	struct watch *w = &b->watch;
	struct capture *capture;

	if (exit->captured && !set->exits_only)
		deaths_wait_for_threads(w, &set->crashes, exit);
	capture = captures_take(&w->captures, &exit->header);
	capture->snapshot.lost_records = pinned_lost_records(set, exit);
	if (deaths_may_be_crash(w, capture, exit)) {
		note_missing_parts(b, capture);
		w->position = exit->header.time;
		deaths_hand_over(w, capture, process_of(b, capture, exit), exit);
	}
	capture_destroy(capture);
	processes_end(&w->tracing.processes, (pid_t)exit->header.pid, exit->header.time);
}

static void on_record(struct backlog *b, const struct record *record)
{
	struct processes *table = &b->watch.tracing.processes;
	const struct ft_header *header = record->header;
	const struct ft_fork *fork =
		header->type == FT_FORK ? RECORD_AS(record, struct ft_fork) : NULL;
	/* The table would read these from /proc. */
	bool stranger = header->type == FT_ENTER ||
			(fork && (!fork->parent_watched || fork->parent == header->pid ||
				  !processes_find(table, (pid_t)fork->parent)));

	if (header->type == FT_EXIT && RECORD_AS(record, struct ft_exit))
		return on_exit_record(b, (const void *)header);
	if (b->pin->set.exits_only)
		return;
	if (stranger || !processes_find(table, (pid_t)header->pid))
		processes_add(table, (pid_t)header->pid, header->time);
	if (!stranger)
		stream_take_lifecycle(&b->watch, record);
}

void backlog_read(struct backlog *b, uint64_t until)
{
	struct pinned_set *set = &b->pin->set;
	enum ring_state state;
	struct record record;

	set->label->reading = READING_CAPTURES;
	until = MIN(until, set->label->until ?: until);
	if (!set->exits_only)
		captures_read(&b->watch.captures, &set->crashes);
	while ((state = ring_peek(&set->lifecycle, &record)) != RING_EMPTY) {
		if (state == RING_BUSY) {
			usleep(BUSY_SLEEP_US);
			continue;
		}
		if (record.header->time > until)
			break;
		set->label->reading = set->lifecycle.next_position;
		on_record(b, &record);
		ring_pop(&set->lifecycle);
	}
	set->label->reading = 0;
}

void backlog_finish(struct backlog *b, uint64_t since, uint64_t until)
{
	struct pinned_label *label = b->pin->set.label;
	AUTO_VEC VEC(struct ft_exit) exits = {};

	backlog_read(b, until);
	map_for_each(entry, &b->watch.captures.by_process) {
		const struct capture *capture = entry->value;

		if (capture->header.time &&
		    capture->header.time <= MIN(since, label->until ?: since))
			vec_push(&exits, deaths_exit_of(capture));
	}
	label->reading = READING_CAPTURES;
	vec_for_each(exit, &exits)
		on_exit_record(b, exit);
	label->reading = 0;
	pins_retire(b->pin, until);
	captures_deinit(&b->watch.captures);
	processes_deinit(&b->watch.tracing.processes);
	free(b);
}
