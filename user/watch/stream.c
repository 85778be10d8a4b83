/*
 * Merges the probe stream, the lifecycle stream and the arming thread's events by time.
 *
 * A ring holds its records in the order that they were reserved, so whatever caused a record is
 * ahead of it in its ring or, in the other ring, has an earlier time and is already there. Only
 * times from before we looked are taken, so nothing has to be held back or sorted. Two CPUs can
 * read the clock in one order and reserve in the other; the later record then gets the earlier's
 * time, which still lies within its own handler's run.
 *
 * While a crash is being named, what came after it waits, unless a probe has fired since or a
 * ring is filling. Then the others go ahead, in order, of that crash and its exit.
 */
#include "proc/process.h"
#include "target/decode.h"
#include "watch/state.h"

#define BATCH_RECORDS 2048

void stream_write(struct watch *w, struct event *event)
{
	w->position = MAX(w->position, event->time);
	event->time = watch_wall_time(w, w->position);
	if (!w->on_death)
		output_event(&w->output, event);
}

static void write_lost(struct watch *w, const char *stream, uint64_t count)
{
	w->totals.lost += count;
	if (count)
		stream_write(w, &(struct event){ EVENT_LOST, .detail = stream, .count = count });
}

void stream_write_lost(struct watch *w, enum ft_stream stream, uint64_t count)
{
	static const char *const names[] = { "probes", "lifecycle", "crashes" };

	write_lost(w, names[stream], count);
}

void stream_write_losses(struct watch *w)
{
	uint64_t unarmed = tracer_unarmed_hits(w->tracing.tracer);

	write_lost(w, "unarmed", unarmed - w->unarmed_hits_reported);
	w->unarmed_hits_reported = unarmed;
	for (enum ft_stream stream = 0; stream < FT_STREAM_CONTROL; stream++) {
		uint64_t lost = tracer_lost(w->tracing.tracer, stream);

		stream_write_lost(w, stream, lost - w->lost_reported[stream]);
		w->lost_reported[stream] = lost;
	}
}

static void write_and_remember(struct watch *w, struct watched *process, struct event *event)
{
	uint64_t time = watch_wall_time(w, event->time);

	stream_write(w, event);
	/* Its true time, which is what a fault's is compared with. */
	event->time = time;
	if (process)
		processes_remember(&w->tracing.processes, process, event);
}

static void on_probe(struct watch *w, const struct record *record)
{
	struct event event = event_from_header(EVENT_PROBE, record->header);
	struct probe_arg args[FT_MAX_ARGS];

	if (!usdt_registry_decode(&w->registry, record->header, record->size, args, &event)) {
		stream_write_lost(w, FT_STREAM_PROBES, 1);
		return;
	}
	w->totals.probes++;
	stream_write(w, &event);
}

static void on_arming(struct watch *w, struct event *event)
{
	struct watched *process = processes_find(&w->tracing.processes, (pid_t)event->pid);

	/* It was armed as it exited. */
	if (event->pid && !process && !w->lost_reported[FT_STREAM_LIFECYCLE])
		return;
	if (process)
		comm_copy(event->comm, process->comm);
	write_and_remember(w, process, event);
}

static void on_fork(struct watch *w, struct watched *process, const struct ft_fork *fork)
{
	struct event event = event_from_header(EVENT_FORK, &fork->header);

	event.parent = fork->parent;
	process->hooked_at = NOT_HOOKED;
	write_and_remember(w, process, &event);
}

static void on_exec(struct watch *w, struct watched *process, const struct ft_exec *exec)
{
	struct event event = event_from_header(EVENT_EXEC, &exec->header);

	event.path = process->exe;
	event.strings = process->argv.items;
	event.string_count = process->argv.count;
	event.truncated = exec->argv_truncated;
	write_and_remember(w, process, &event);
}

static void read_sender(const struct record *record, const struct ft_signal *signal,
			struct arena *arena, struct sender *sender)
{
	const char *cgroup = signal->text + record_tail(record, signal->text, signal->exe_size);
	const char *arguments = cgroup + record_tail(record, cgroup, signal->cgroup_size);
	size_t size = record_tail(record, arguments, signal->argv_size);
	AUTO_VEC string_vec argv = {};

	*sender = (struct sender){ .known = signal->from_process,
				   .pid = signal->sender_pid,
				   .code = signal->code,
				   .has_uid = signal->from_process,
				   .uid = signal->sender_uid };
	comm_copy(sender->comm, signal->sender_comm);
	if (!signal->described)
		return;
	if (signal->exe_size)
		sender->exe = record_path(record, signal->text, signal->exe_size, arena);
	sender->cgroup = record_path(record, cgroup, signal->cgroup_size, arena);
	argv_split_title(arguments, size, arena, &argv);
	sender->argv = arena_copy(arena, argv.items, argv.count * sizeof(*argv.items));
	sender->argc = argv.count;
	sender->argv_truncated = signal->argv_truncated && argv.count;
}

static void on_signal(struct watch *w, struct watched *process, const struct record *record,
		      const struct ft_signal *signal)
{
	struct event event = event_from_header(EVENT_SIGNAL, &signal->header);
	AUTO_ARENA arena = {};

	event.signal = signal->signal;
	event.ignored = signal->ignored;
	event.status = signal->child_status;
	read_sender(record, signal, &arena, &event.sender);
	process->oom_killed |= signal->from_oom_killer;
	write_and_remember(w, process, &event);
}

void stream_take_lifecycle(struct watch *w, const struct record *record)
{
	const struct ft_header *header = record->header;
	struct watched *process = processes_apply(&w->tracing.processes, record);

	if (header->type == FT_LEAVE)
		capture_destroy(captures_take(&w->captures, header));
	else if (header->type == FT_FORK && RECORD_AS(record, struct ft_fork))
		on_fork(w, process, (const void *)header);
	else if (header->type == FT_EXEC && RECORD_AS(record, struct ft_exec))
		on_exec(w, process, (const void *)header);
	else if (header->type == FT_SIGNAL && RECORD_AS(record, struct ft_signal))
		on_signal(w, process, record, (const void *)header);
	else if (header->type == FT_EXIT && RECORD_AS(record, struct ft_exit))
		deaths_handle_exit(w, (const void *)header);
}

static bool is_filling(struct watch *w, enum ft_stream stream)
{
	const struct ring *ring = tracer_ring(w->tracing.tracer, stream);

	return ring_unread(ring) >= ring->size / 4;
}

/* An overtaken crash's JSON has a later time. One that is saved too should agree with its file. */
static bool may_overtake(struct watch *w, bool probe_waits)
{
	return (probe_waits && !(w->output.json && w->options->save_directory)) ||
	       is_filling(w, FT_STREAM_PROBES) || is_filling(w, FT_STREAM_LIFECYCLE);
}

enum stream_state stream_advance(struct watch *w, uint64_t until)
{
	struct ring *probes = tracer_ring(w->tracing.tracer, FT_STREAM_PROBES);
	struct ring *lifecycle = tracer_ring(w->tracing.tracer, FT_STREAM_LIFECYCLE);

	captures_read(&w->captures, tracer_ring(w->tracing.tracer, FT_STREAM_CRASHES));
	if (w->armer)
		armer_collect(w->armer, &w->arming_events);
	if (deaths_write_named(w, 0))
		return STREAM_BEHIND;
	for (int i = 0; i < BATCH_RECORDS; i++) {
		struct record probe, other;
		enum ring_state probe_state = ring_peek(probes, &probe);
		enum ring_state other_state = ring_peek(lifecycle, &other);
		uint64_t probe_time = probe_state == RING_READY ? probe.header->time : UINT64_MAX;
		uint64_t other_time = other_state == RING_READY ? other.header->time : UINT64_MAX;
		uint64_t arming_time =
			w->arming_events.count ? w->arming_events.items->event.time : UINT64_MAX;
		uint64_t next = MIN(arming_time, MIN(probe_time, other_time));

		if (probe_state == RING_BUSY || other_state == RING_BUSY)
			return STREAM_BLOCKED;
		if (w->namer.queue.count && (next > until || !may_overtake(w, probe_time <= until)))
			return STREAM_NAMING;
		if (next > until)
			return STREAM_CAUGHT_UP;
		if (next == probe_time) {
			on_probe(w, &probe);
			ring_pop(probes);
		} else if (next == other_time) {
			stream_take_lifecycle(w, &other);
			ring_pop(lifecycle);
		} else {
			on_arming(w, &w->arming_events.items->event);
			kept_events_drop_oldest(&w->arming_events, 1);
		}
	}
	return STREAM_BEHIND;
}
