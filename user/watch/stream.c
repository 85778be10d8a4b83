/*
 * Merges the probe stream, the lifecycle stream and the arming thread's events by time.
 *
 * A ring holds its records in the order that they were reserved, so whatever caused a record is
 * ahead of it in its ring or, in the other ring, has an earlier time and is already there. Only
 * times from before we looked are taken, so nothing has to be held back or sorted. Two CPUs can
 * read the clock in one order and reserve in the other; the later record then gets the earlier's
 * time, which still lies within its own handler's run.
 */
#include "proc/process.h"
#include "target/decode.h"
#include "watch/state.h"

#define BATCH_RECORDS 2048

void stream_write(struct session *s, struct event *event)
{
	s->position = MAX(s->position, event->time);
	event->time = s->position + s->to_wall_clock;
	if (!s->on_death)
		output_event(&s->output, event);
}

void stream_write_lost(struct session *s, enum ft_stream stream, uint64_t count)
{
	static const char *const names[] = { "probes", "lifecycle", "crashes" };

	s->totals.lost += count;
	if (count)
		stream_write(
			s, &(struct event){ EVENT_LOST, .detail = names[stream], .count = count });
}

void stream_write_losses(struct session *s)
{
	for (enum ft_stream stream = 0; stream < FT_STREAM_CONTROL; stream++) {
		uint64_t lost = tracer_lost(s->tracer, stream);

		stream_write_lost(s, stream, lost - s->lost_reported[stream]);
		s->lost_reported[stream] = lost;
	}
}

static void write_and_remember(struct session *s, struct watched *process, struct event *event)
{
	uint64_t time = event->time + s->to_wall_clock;

	stream_write(s, event);
	/* Its true time, which is what a fault's is compared with. */
	event->time = time;
	if (process)
		processes_remember(&s->processes, process, event);
}

static void on_probe(struct session *s, const struct record *record)
{
	struct event event = event_from_header(EVENT_PROBE, record->header);
	struct probe_arg args[FT_MAX_ARGS];

	if (!usdt_registry_decode(&s->registry, record->header, record->size, args, &event)) {
		stream_write_lost(s, FT_STREAM_PROBES, 1);
		return;
	}
	s->totals.probes++;
	stream_write(s, &event);
}

static void on_arming(struct session *s, struct event *event)
{
	struct watched *process = processes_find(&s->processes, (pid_t)event->pid);

	/* It was armed as it exited. */
	if (event->pid && !process && !s->lost_reported[FT_STREAM_LIFECYCLE])
		return;
	if (process)
		comm_copy(event->comm, process->comm);
	write_and_remember(s, process, event);
}

static void on_fork(struct session *s, const struct ft_fork *fork)
{
	struct event event = event_from_header(EVENT_FORK, &fork->header);

	event.parent = fork->parent;
	write_and_remember(s, processes_fork(&s->processes, &event), &event);
}

static void on_exec(struct session *s, struct watched *process, const struct record *record,
		    const struct ft_exec *exec)
{
	struct event event = event_from_header(EVENT_EXEC, &exec->header);
	const char *arguments = exec->text + record_tail(record, exec->text, exec->path_size);
	AUTO_VEC string_vec argv = {};
	AUTO_ARENA arena = {};

	argv_split(arguments, record_tail(record, arguments, exec->argv_size), &arena, &argv);
	event.path = record_path(record, exec->text, exec->path_size, &arena);
	event.strings = argv.items;
	event.string_count = argv.count;
	event.truncated = exec->argv_truncated;
	write_and_remember(s, process, &event);
	processes_exec(&s->processes, process, &event, &exec->root);
}

static void on_mapped(struct session *s, struct watched *process, const struct record *record,
		      const struct ft_mapped *mapped)
{
	AUTO_ARENA arena = {};

	processes_map_file(&s->processes, process, mapped,
			   mapped->path_size
				   ? record_path(record, mapped->path, mapped->path_size, &arena)
				   : NULL);
}

static void on_signal(struct session *s, struct watched *process, const struct ft_signal *signal)
{
	struct event event = event_from_header(EVENT_SIGNAL, &signal->header);

	event.signal = signal->signal;
	event.ignored = signal->ignored;
	event.sender = (struct sender){ signal->from_process, signal->sender_pid };
	comm_copy(event.sender.comm, signal->sender_comm);
	process->oom.happened |= signal->from_oom_killer;
	write_and_remember(s, process, &event);
}

static void on_memory_limit(struct watched *process, const struct record *record,
			    const struct ft_memory_limit *limit)
{
	process->oom.cgroup = record_path(record, limit->path, limit->path_size, &process->arena);
	process->oom.limit = limit->limit;
	process->oom.usage = limit->usage;
}

static void on_lifecycle(struct session *s, const struct record *record)
{
	const struct ft_header *header = record->header;
	pid_t pid = (pid_t)header->pid;
	struct watched *process = processes_find(&s->processes, pid);

	if (header->type == FT_FORK && RECORD_AS(record, struct ft_fork))
		return on_fork(s, (const void *)header);
	if (header->type == FT_LEAVE) {
		capture_destroy(captures_take(&s->captures, header));
		return processes_remove(&s->processes, pid);
	}
	if (header->type == FT_ENTER || !process)
		process = processes_add_from_proc(&s->processes, pid);

	if (header->type == FT_EXEC && RECORD_AS(record, struct ft_exec))
		on_exec(s, process, record, (const void *)header);
	else if (header->type == FT_MAPPED && RECORD_AS(record, struct ft_mapped))
		on_mapped(s, process, record, (const void *)header);
	else if (header->type == FT_SIGNAL && RECORD_AS(record, struct ft_signal))
		on_signal(s, process, (const void *)header);
	else if (header->type == FT_MEMORY_LIMIT && RECORD_AS(record, struct ft_memory_limit))
		on_memory_limit(process, record, (const void *)header);
	else if (header->type == FT_EXIT && RECORD_AS(record, struct ft_exit))
		deaths_handle_exit(s, (const void *)header);
}

enum stream_state stream_advance(struct session *s, uint64_t until)
{
	struct ring *probes = tracer_ring(s->tracer, FT_STREAM_PROBES);
	struct ring *lifecycle = tracer_ring(s->tracer, FT_STREAM_LIFECYCLE);

	captures_read(&s->captures, tracer_ring(s->tracer, FT_STREAM_CRASHES));
	if (s->armer)
		armer_collect(s->armer, &s->arming_events);
	for (int i = 0; i < BATCH_RECORDS; i++) {
		struct record probe, other;
		enum ring_state probe_state = ring_peek(probes, &probe);
		enum ring_state other_state = ring_peek(lifecycle, &other);
		uint64_t probe_time = probe_state == RING_READY ? probe.header->time : UINT64_MAX;
		uint64_t other_time = other_state == RING_READY ? other.header->time : UINT64_MAX;
		uint64_t arming_time =
			s->arming_events.count ? s->arming_events.items->event.time : UINT64_MAX;
		uint64_t next = MIN(arming_time, MIN(probe_time, other_time));

		if (probe_state == RING_BUSY || other_state == RING_BUSY)
			return STREAM_BLOCKED;
		if (next > until)
			return STREAM_CAUGHT_UP;
		if (next == probe_time) {
			on_probe(s, &probe);
			ring_pop(probes);
		} else if (next == other_time) {
			on_lifecycle(s, &other);
			ring_pop(lifecycle);
		} else {
			on_arming(s, &s->arming_events.items->event);
			kept_events_drop_oldest(&s->arming_events, 1);
		}
	}
	return STREAM_BEHIND;
}
