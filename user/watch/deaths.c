/* Turns the exit of a process into its records: a crash, if that is what it was, and the exit. */
#include <sys/wait.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/text.h"
#include "proc/process.h"
#include "target/decode.h"
#include "watch/state.h"

#define STRAGGLER_WAIT_NS (2 * NS_PER_SECOND)
#define LONG_AGO_NS (60 * NS_PER_SECOND)
#define STRAGGLER_POLL_US 200
/* Most crashes after a program's first are named in this time, and so keep their place. */
#define QUICK_NAMING_MS 5
#define MAX_WAITING_CRASHES 64

/* The first thread to see that all are exiting announces it, while others may still be copying. */
void deaths_wait_for_threads(struct watch *w, struct ring *crashes, const struct ft_exit *exit)
{
	uint64_t deadline = monotonic_ns() + STRAGGLER_WAIT_NS;
	/* So long after it, a live process with its pid is another. */
	bool long_ago = tracer_now(w->tracing.tracer) > exit->header.time + LONG_AGO_NS;

	for (;; usleep(STRAGGLER_POLL_US)) {
		bool gone = !exit->entry_kept || long_ago ||
			    process_has_ended((pid_t)exit->header.pid, 0);
		bool drained = captures_read(&w->captures, crashes);
		const struct capture *capture = captures_find(&w->captures, &exit->header);
		bool all = capture && capture->header.time &&
			   capture->snapshot.threads.count >= capture->snapshot.thread_count;

		if ((drained && (gone || all)) || monotonic_ns() > deadline)
			return;
	}
}

/* Takes the process out of the kernel's table. Returns how many records its capture lost. */
static uint32_t remove_from_kernel(struct watch *w, const struct ft_exit *exit)
{
	pid_t pid = (pid_t)exit->header.pid;
	struct ft_process process;

	if (!exit->entry_kept || !tracer_get_process(w->tracing.tracer, pid, &process) ||
	    process.serial != exit->header.serial || !process.exits)
		return exit->lost_records;
	tracer_remove_process(w->tracing.tracer, pid);
	return MAX(exit->lost_records, process.lost_records);
}

static void add_history(struct watch *w, struct snapshot *snapshot, const struct history_copy *copy)
{
	struct cursor cursor = cursor_over(copy->records.data, copy->records.size);
	struct probe_history *history = vec_add(&snapshot->histories);

	history->time = watch_wall_time(w, copy->time);
	while (cursor.left && !cursor.failed) {
		size_t size = cursor_uint(&cursor, sizeof(uint64_t));
		const struct ft_header *header =
			cursor_take(&cursor, size + -size % sizeof(uint64_t));
		struct probe_arg args[FT_MAX_ARGS];
		struct event event;

		if (!header || size < sizeof(*header))
			continue;
		event = event_from_header(EVENT_PROBE, header);
		event.time = watch_wall_time(w, event.time);
		if (usdt_registry_decode(&w->registry, header, size, args, &event))
			vec_push(&history->events, event_copy(&event, &snapshot->arena));
	}
}

static void add_semaphores(struct watch *w, struct snapshot *snapshot)
{
	const struct usdt_site *site;

	for (uint32_t id = 1; (site = usdt_registry_site(&w->registry, id)); id++) {
		if (!site->semaphore || usdt_probe_is_disarmed(site->probe))
			continue;
		vec_for_each(file, &snapshot->files)
			if (same_file(&file->id, &site->file) &&
			    same_version(&file->id, &site->file))
				vec_push(
					&snapshot->semaphores,
					{ file - snapshot->files.items + 1, site->semaphore,
					  site->address,
					  arena_strdup(&snapshot->arena, site->probe->full_name) });
	}
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct mapping *)a)->start, ((const struct mapping *)b)->start);
}

static int by_tid(const void *a, const void *b)
{
	return COMPARE(((const struct snapshot_thread *)a)->tid,
		       ((const struct snapshot_thread *)b)->tid);
}

/* Threads list the mappings near their faults again. */
static void put_in_order(struct snapshot *snapshot)
{
	size_t kept = 0;

	/* The kernel's own workers, such as io_uring's, are threads with no user side. */
	vec_for_each(thread, &snapshot->threads)
		if (thread->regs.value[REGISTER_SP] || thread->fatal.signal ||
		    thread->handled.count)
			snapshot->threads.items[kept++] = *thread;
	snapshot->threads.count = kept;
	kept = 0;
	vec_sort(&snapshot->threads, by_tid);
	vec_sort(&snapshot->mappings, by_start);
	vec_for_each(mapping, &snapshot->mappings)
		if (mapping->end > mapping->start &&
		    (!kept || mapping->start >= snapshot->mappings.items[kept - 1].end))
			snapshot->mappings.items[kept++] = *mapping;
	snapshot->mappings.count = kept;
	memory_finish(&snapshot->memory);
	memory_finish(&snapshot->dontdump_stacks);
}

static void add_identity(struct capture *capture, const struct watched *process,
			 const struct ft_exit *exit, bool records_lost)
{
	struct snapshot *snapshot = &capture->snapshot;

	snapshot_identify(snapshot);
	snapshot->pid = exit->header.pid;
	comm_copy(snapshot->comm, exit->header.comm);
	snapshot->start_time = process->start_time;
	vec_for_each(file, &snapshot->files) {
		if (same_file(&file->id, &capture->exe)) {
			snapshot->exe_file = file - snapshot->files.items + 1;
			snapshot->exe = file->path;
		}
	}
	/* If its exec was among lost records, what we remember is of the program before. */
	if (records_lost && snapshot->exe && !streq(snapshot->exe, process->exe))
		return;
	snapshot->exe = arena_strdup(&snapshot->arena, process->exe ?: snapshot->exe);
	vec_for_each(argument, &process->argv)
		vec_push(&snapshot->argv, arena_strdup(&snapshot->arena, *argument));
}

static void complete_snapshot(struct watch *w, struct capture *capture,
			      const struct watched *process, const struct ft_exit *exit)
{
	struct snapshot *snapshot = &capture->snapshot;

	w->position = MAX(w->position, exit->header.time);
	snapshot->time = watch_wall_time(w, w->position);
	snapshot->wait_status = (int)exit->status;
	snapshot->oom.happened |= process->oom_killed || exit->oom_victim;
	memory_finish(&snapshot->oom.trigger_memory);
	if (ft_is_asked_for(snapshot->wait_status, w->options->reports) &&
	    !ft_signal_in(WTERMSIG(exit->status), FT_CRASH_SIGNALS))
		snapshot->trigger = TRIGGER_ASKED_END;
	snapshot->history_size = w->options->history_size;
	add_identity(capture, process, exit, tracer_lost(w->tracing.tracer, FT_STREAM_LIFECYCLE));
	put_in_order(snapshot);
	snapshot_look_past_loader(snapshot);
	fatal_records_finish(&capture->fatal, snapshot, w->options->records_output);
	array_for_each(run, snapshot->output.runs)
		run->time = run->text ? watch_wall_time(w, run->time) : 0;
	if (snapshot->calls.time)
		snapshot->calls.time = watch_wall_time(w, snapshot->calls.time);
	vec_for_each(gone, &snapshot->unmappings)
		gone->time = watch_wall_time(w, gone->time);
	vec_for_each(thread, &snapshot->threads) {
		if (thread->fatal.signal)
			thread->fatal.time = watch_wall_time(w, thread->fatal.time);
		if (thread->recovered.signal)
			thread->recovered.time = watch_wall_time(w, thread->recovered.time);
		vec_for_each(fault, &thread->handled)
			fault->time = watch_wall_time(w, fault->time);
	}
	vec_for_each(copy, &capture->histories)
		add_history(w, snapshot, copy);
	vec_for_each(kept, &process->events)
		vec_push(&snapshot->events, event_copy(&kept->event, &snapshot->arena));
	add_semaphores(w, snapshot);
}

bool deaths_may_be_crash(const struct watch *w, const struct capture *capture,
			 const struct ft_exit *exit)
{
	vec_for_each(thread, &capture->snapshot.threads)
		if (thread->handled.count)
			return true;
	return capture->gave_up || ft_signal_in(WTERMSIG(exit->status), FT_CRASH_SIGNALS) ||
	       ft_is_asked_for((int)exit->status, w->options->reports) ||
	       (exit->captured && WEXITSTATUS(exit->status) && capture->snapshot.calls.marks.count);
}

/* Also corrects the exit's sender. */
static void write_crash(struct watch *w, struct naming *n)
{
	if (n->save_failed)
		error_print(&n->save_error);
	w->save_failed |= n->save_failed;
	stream_write_losses(w);
	/* Records' times never go back, even if events have overtaken this one. */
	if (w->output.json && w->position > n->exit.time)
		n->capture->snapshot.time = watch_wall_time(w, w->position);
	output_crash(&w->output, &n->report);
	w->totals.crashes++;
	w->unrecovered_faults += n->report.unrecovered_faults;
	if (!n->report.handled && n->exit.signal)
		n->exit.sender = n->report.sender;
}

bool deaths_write_named(struct watch *w, int timeout_ms)
{
	namer_start(&w->namer);
	if (!namer_wait(&w->namer, timeout_ms))
		return false;
	if (w->namer.current->is_crash)
		write_crash(w, w->namer.current);
	stream_write(w, &w->namer.current->exit);
	namer_pop(&w->namer, &w->tracing.processes);
	return true;
}

/* Takes over the capture, and the process from the table. */
static void begin_naming(struct watch *w, struct capture *capture, const struct event *exit)
{
	struct naming *n = must_calloc(1, sizeof(*n));

	n->capture = capture;
	n->process = processes_take(&w->tracing.processes, (pid_t)exit->pid);
	n->exit = *exit;
	n->exit.time = w->position;
	w->namer.cache = w->tracing.cache;
	w->namer.save_directory = w->options->save_directory;
	vec_push(&w->namer.queue, n);
	if (w->namer.queue.count == 1)
		deaths_write_named(w, QUICK_NAMING_MS);
	else if (w->namer.queue.count > MAX_WAITING_CRASHES)
		deaths_write_named(w, -1);
}

static void count_unhooked_exit(struct watch *w, const struct watched *process,
				const struct ft_exit *exit)
{
	if (exit->captured || !WEXITSTATUS(exit->status) || w->options->records_output ||
	    !tracing_may_have_missed_hook(&w->tracing, process, exit->header.time) ||
	    w->unhooked_exits++)
		return;
	notice("%s[%d] failed too soon after its fork to tell if that was a panic or an exception; "
	       "to see those, %s",
	       process->comm, process->pid,
	       w->on_death ? "set [watch] output or all" : "leave out --no-output");
}

void deaths_hand_over(struct watch *w, struct capture *capture, const struct watched *process,
		      const struct ft_exit *exit)
{
	complete_snapshot(w, capture, process, exit);
	w->on_death(w, capture, process, exit);
}

struct ft_exit deaths_exit_of(const struct capture *capture)
{
	struct ft_exit exit = { .header = capture->header,
				.status = capture->snapshot.wait_status,
				.captured = 1,
				.entry_kept = 1,
				.birth = capture->birth };

	exit.header.tid = exit.header.pid;
	return exit;
}

void deaths_handle_exit(struct watch *w, const struct ft_exit *exit)
{
	pid_t pid = (pid_t)exit->header.pid;
	const struct watched *process = processes_find(&w->tracing.processes, pid)
						?: processes_add(&w->tracing.processes, pid, 0);
	struct event event = event_from_header(EVENT_EXIT, &exit->header);
	struct capture *capture;

	event.signal = WTERMSIG(exit->status);
	event.status = WEXITSTATUS(exit->status);
	if (event.signal)
		event.sender = watched_sender(process, event.signal);
	if (exit->captured)
		deaths_wait_for_threads(w, tracer_ring(w->tracing.tracer, FT_STREAM_CRASHES), exit);
	count_unhooked_exit(w, process, exit);
	capture = captures_take(&w->captures, &exit->header);
	capture->snapshot.lost_records = remove_from_kernel(w, exit);
	/* What is missing may be all that showed it to be a crash. */
	w->capture_records_lost += capture->snapshot.lost_records;
	stream_write_lost(w, FT_STREAM_CRASHES, capture->snapshot.lost_records);
	if (deaths_may_be_crash(w, capture, exit) && w->on_death) {
		deaths_hand_over(w, capture, process, exit);
	} else if (deaths_may_be_crash(w, capture, exit)) {
		complete_snapshot(w, capture, process, exit);
		return begin_naming(w, capture, &event);
	}
	stream_write(w, &event);
	capture_destroy(capture);
	processes_end(&w->tracing.processes, pid, exit->header.time);
}

bool deaths_handle_unannounced(struct watch *w)
{
	AUTO_VEC VEC(struct ft_exit) exits = {};
	struct ring *lifecycle = tracer_ring(w->tracing.tracer, FT_STREAM_LIFECYCLE);
	AUTO_VEC int_vec gone = {};
	struct record record;

	map_for_each(entry, &w->captures.by_process) {
		const struct capture *capture = entry->value;

		if (capture->header.time && process_has_ended((pid_t)capture->header.pid, 0))
			vec_push(&exits, deaths_exit_of(capture));
	}
	map_for_each(entry, &w->tracing.processes.by_pid)
		if (process_has_ended(((struct watched *)entry->value)->pid, 0))
			vec_push(&gone, ((struct watched *)entry->value)->pid);
	/* A process that has ended has written its exit, if it could: read those first. */
	if (ring_peek(lifecycle, &record) != RING_EMPTY)
		return false;
	vec_for_each(exit, &exits)
		deaths_handle_exit(w, exit);
	vec_for_each(pid, &gone)
		processes_end(&w->tracing.processes, *pid, w->position);
	return true;
}
