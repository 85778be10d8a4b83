/* Turns the exit of a process into its records: a crash, if that is what it was, and the exit. */
#include <sys/random.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/text.h"
#include "crash/crash_files.h"
#include "proc/process.h"
#include "store/crash_file.h"
#include "target/decode.h"
#include "watch/state.h"

#define STRAGGLER_WAIT_NS (2 * NS_PER_SECOND)
#define STRAGGLER_POLL_US 200
#define TEARDOWN_WAIT_MS 200
#define ID_BYTES 8

/* The first thread to see that all are exiting announces it, while others may still be copying. */
static void wait_for_threads(struct session *s, const struct ft_exit *exit)
{
	uint64_t deadline = monotonic_ns() + STRAGGLER_WAIT_NS;

	for (;; usleep(STRAGGLER_POLL_US)) {
		bool gone = !exit->entry_kept || process_has_ended((pid_t)exit->header.pid, 0);
		bool drained =
			captures_read(&s->captures, tracer_ring(s->tracer, FT_STREAM_CRASHES));
		const struct capture *capture = captures_find(&s->captures, &exit->header);
		bool all = capture && capture->header.time &&
			   capture->snapshot.threads.count >= capture->snapshot.thread_count;

		if ((drained && (gone || all)) || monotonic_ns() > deadline)
			return;
	}
}

/* Returns how many of the capture's records were lost. */
static uint32_t retire(struct session *s, const struct ft_exit *exit)
{
	pid_t pid = (pid_t)exit->header.pid;
	struct ft_process process;

	if (!exit->entry_kept || !tracer_get_process(s->tracer, pid, &process) ||
	    process.serial != exit->header.serial || !process.exits)
		return exit->lost_records;
	tracer_remove_process(s->tracer, pid);
	return MAX(exit->lost_records, process.lost_records);
}

static void add_history(struct session *s, struct snapshot *snapshot,
			const struct history_copy *copy)
{
	struct cursor cursor = cursor_over(copy->records.data, copy->records.size);
	struct probe_history *history = vec_add(&snapshot->histories);

	history->time = copy->time + s->to_wall_clock;
	while (cursor.left && !cursor.failed) {
		size_t size = cursor_uint(&cursor, sizeof(uint64_t));
		const struct ft_header *header =
			cursor_take(&cursor, size + -size % sizeof(uint64_t));
		struct probe_arg args[FT_MAX_ARGS];
		struct event event;

		if (!header || size < sizeof(*header))
			continue;
		event = event_from_header(EVENT_PROBE, header);
		event.time += s->to_wall_clock;
		if (usdt_registry_decode(&s->registry, header, size, args, &event))
			vec_push(&history->events, event_copy(&event, &snapshot->arena));
	}
}

static void add_semaphores(struct session *s, struct snapshot *snapshot)
{
	const struct usdt_site *site;

	for (uint32_t id = 1; (site = usdt_registry_site(&s->registry, id)); id++) {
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
}

static void add_identity(struct capture *capture, const struct watched *process,
			 const struct ft_exit *exit, bool records_lost)
{
	struct snapshot *snapshot = &capture->snapshot;
	uint8_t random[ID_BYTES] = {};
	AUTO_STRBUF id = {};
	struct utsname host;

	if (getrandom(random, sizeof(random), GRND_INSECURE) != sizeof(random))
		memcpy(random, &snapshot->time, sizeof(random));
	strbuf_put_hex(&id, random, sizeof(random));
	snapshot->id = arena_copy(&snapshot->arena, id.data, id.size);
	snapshot->host = uname(&host) ? NULL : arena_strdup(&snapshot->arena, host.nodename);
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

static void complete_snapshot(struct session *s, struct capture *capture,
			      const struct watched *process, const struct ft_exit *exit)
{
	struct snapshot *snapshot = &capture->snapshot;

	s->position = MAX(s->position, exit->header.time);
	snapshot->time = s->position + s->to_wall_clock;
	snapshot->wait_status = (int)exit->status;
	snapshot->oom = process->oom;
	snapshot->oom.happened |= exit->oom_victim;
	snapshot->oom.cgroup = arena_strdup(&snapshot->arena, process->oom.cgroup);
	snapshot->history_size = s->options->history_size;
	add_identity(capture, process, exit, tracer_lost(s->tracer, FT_STREAM_LIFECYCLE));
	put_in_order(snapshot);
	vec_for_each(thread, &snapshot->threads) {
		thread->fatal.time += thread->fatal.signal ? s->to_wall_clock : 0;
		vec_for_each(fault, &thread->handled)
			fault->time += s->to_wall_clock;
	}
	vec_for_each(copy, &capture->histories)
		add_history(s, snapshot, copy);
	vec_for_each(kept, &process->events)
		vec_push(&snapshot->events, event_copy(&kept->event, &snapshot->arena));
	add_semaphores(s, snapshot);
}

static bool may_be_crash(const struct capture *capture, const struct ft_exit *exit)
{
	vec_for_each(thread, &capture->snapshot.threads)
		if (thread->handled.count)
			return true;
	return ft_signal_in(WTERMSIG(exit->status), FT_CRASH_SIGNALS);
}

/* If it was a crash, writes it, and corrects the exit's sender. */
static void report_crash(struct session *s, struct capture *capture, const struct watched *process,
			 struct event *exit_event)
{
	CLEANUP(found_files_deinit) struct found_files found = {};
	CLEANUP(report_deinit) struct report report = {};
	struct error error;

	found_files_from_cache(&found, s->cache, capture, process);
	if (!analyse_crash(&capture->snapshot, &found.files, &report))
		return;
	if (s->options->save_directory &&
	    crash_file_save(s->options->save_directory, &report, &error)) {
		error_print(&error);
		s->save_failed = true;
	}
	stream_write_losses(s);
	output_crash(&s->output, &report);
	s->totals.crashes++;
	s->unrecovered_faults += report.unrecovered_faults;
	if (!report.handled)
		exit_event->sender = report.sender;
}

void deaths_handle_exit(struct session *s, const struct ft_exit *exit)
{
	pid_t pid = (pid_t)exit->header.pid;
	const struct watched *process =
		processes_find(&s->processes, pid) ?: processes_add(&s->processes, pid);
	struct event event = event_from_header(EVENT_EXIT, &exit->header);
	struct capture *capture;

	event.signal = WTERMSIG(exit->status);
	event.status = WEXITSTATUS(exit->status);
	if (event.signal)
		event.sender = watched_sender(process, event.signal);
	if (exit->captured)
		wait_for_threads(s, exit);
	capture = captures_take(&s->captures, &exit->header);
	capture->snapshot.lost_records = retire(s, exit);
	/* What is missing may be all that showed it to be a crash. */
	s->capture_records_lost += capture->snapshot.lost_records;
	stream_write_lost(s, FT_STREAM_CRASHES, capture->snapshot.lost_records);
	if (may_be_crash(capture, exit) && s->on_death) {
		complete_snapshot(s, capture, process, exit);
		s->on_death(s->context, crash_job_pack(capture, process, s->cache));
	} else if (may_be_crash(capture, exit)) {
		/* It is still freeing its memory, and its restart should not wait for a CPU behind
		 * us. */
		process_has_ended(pid, TEARDOWN_WAIT_MS);
		complete_snapshot(s, capture, process, exit);
		report_crash(s, capture, process, &event);
	}
	capture_destroy(capture);
	stream_write(s, &event);
	processes_remove(&s->processes, pid);
}

bool deaths_handle_unannounced(struct session *s)
{
	AUTO_VEC VEC(struct ft_exit) exits = {};
	struct ring *lifecycle = tracer_ring(s->tracer, FT_STREAM_LIFECYCLE);
	AUTO_VEC int_vec gone = {};
	struct record record;

	map_for_each(entry, &s->captures.by_process) {
		const struct capture *capture = entry->value;

		if (capture->header.time && process_has_ended((pid_t)capture->header.pid, 0))
			vec_push(&exits, { capture->header, capture->snapshot.wait_status, 1,
					   .entry_kept = 1 });
	}
	map_for_each(entry, &s->processes.by_pid)
		if (process_has_ended(((struct watched *)entry->value)->pid, 0))
			vec_push(&gone, ((struct watched *)entry->value)->pid);
	/* A process that has ended has written its exit, if it could. Wait until all such are read.
	 */
	if (ring_peek(lifecycle, &record) != RING_EMPTY)
		return false;
	vec_for_each(exit, &exits) {
		exit->header.tid = exit->header.pid;
		deaths_handle_exit(s, exit);
	}
	vec_for_each(pid, &gone)
		processes_remove(&s->processes, *pid);
	return true;
}
