#include "target/processes.h"

#include "base/text.h"
#include "proc/process.h"
#include "target/decode.h"

/* A JIT that maps a new file for each function would otherwise use up our descriptors. */
#define MAX_LOADED_FILES 4096
#define SPARE_EVENTS 16

void processes_free(struct processes *table, struct watched *process)
{
	for (struct watched *earlier; process; process = earlier) {
		earlier = process->earlier;
		if (process->user)
			table->on_forget(table->context, process);
		code_map_forget(&process->code, table->cache, FOREVER);
		vec_for_each(file, &process->files)
			file_cache_release(table->cache, file->cached);
		file_cache_release(table->cache, process->root);
		vec_free(&process->files);
		vec_free(&process->argv);
		kept_events_deinit(&process->events);
		arena_deinit(&process->arena);
		free(process);
	}
}

void processes_deinit(struct processes *table)
{
	map_for_each(entry, &table->by_pid)
		processes_free(table, entry->value);
	map_deinit(&table->by_pid);
}

struct watched *processes_find(const struct processes *table, pid_t pid)
{
	return map_get(&table->by_pid, KEY(pid));
}

struct watched *processes_take(struct processes *table, pid_t pid)
{
	return map_remove(&table->by_pid, KEY(pid));
}

void processes_end(struct processes *table, pid_t pid, uint64_t time)
{
	struct watched *process = processes_find(table, pid);

	if (process && table->keeps_past)
		process->until = MIN(process->until, time);
	else if (process)
		processes_free(table, processes_take(table, pid));
}

struct watched *processes_add(struct processes *table, pid_t pid, uint64_t since)
{
	struct watched *process = must_calloc(1, sizeof(*process));

	processes_end(table, pid, since);
	*process = (struct watched){
		.pid = pid, .since = since, .until = FOREVER, .earlier = processes_find(table, pid)
	};
	map_put(&table->by_pid, KEY(pid), process);
	return process;
}

/* Takes over the mapping's file, if it has one, and copies its path. */
static void add_file(struct processes *table, struct watched *process, struct cached_mapping file)
{
	if (!file.cached)
		return;
	file_cache_examine(table->cache, file.cached);
	file.cached->path = file.cached->path ?: must_strdup(file.path);
	for (size_t i = 0; i < process->files.count; i++) {
		struct cached_mapping *old = &process->files.items[i];

		/* A plugin that is loaded over and over is one entry, and one copy of its path. */
		if (old->cached != file.cached || old->offset != file.offset)
			continue;
		file_cache_release(table->cache, old->cached);
		file.path = old->path;
		vec_erase(&process->files, i, 1);
		vec_push(&process->files, file);
		return;
	}
	if (process->files.count == MAX_LOADED_FILES) {
		file_cache_release(table->cache, vec_last(&process->files)->cached);
		process->files.count--;
	}
	file.path = arena_strdup(&process->arena, file.path);
	vec_push(&process->files, file);
}

struct watched *processes_add_from_proc(struct processes *table, pid_t pid, uint64_t since)
{
	struct watched *process = processes_add(table, pid, since);
	AUTO_VEC cached_mapping_vec mappings = {};
	pid_t tid = process_live_thread(pid);
	struct process_status status;
	AUTO_ARENA arena = {};

	if (!tid || process_read_status(pid, &status)) {
		process->until = tracer_now(table->tracer);
		return process;
	}
	comm_copy(process->comm, status.comm);
	process->start_time = process_start_time(pid);
	process->exe = process_read_exe(tid, &process->arena);
	process_read_argv(tid, &process->arena, &process->argv);
	process->root = file_cache_acquire_root(table->cache, tid, NULL);
	file_cache_acquire_process(table->cache, pid, &arena, &mappings);
	vec_for_each(mapping, &mappings) {
		if (table->keeps_past)
			code_map_add(&process->code, table->cache, mapping, 0);
		add_file(table, process, *mapping);
	}
	return process;
}

static struct watched *on_fork(struct processes *table, const struct ft_fork *fork)
{
	const struct watched *parent = processes_find(table, (pid_t)fork->parent);
	pid_t pid = (pid_t)fork->header.pid;
	struct watched *child;

	if (!parent || !fork->parent_watched || parent->pid == pid)
		return processes_add_from_proc(table, pid, fork->header.time);
	child = processes_add(table, pid, fork->header.time);
	comm_copy(child->comm, fork->header.comm);
	child->start_time = parent->start_time;
	child->exe = arena_strdup(&child->arena, parent->exe);
	vec_for_each(argument, &parent->argv)
		vec_push(&child->argv, arena_strdup(&child->arena, *argument));
	child->root = file_cache_retain(table->cache, parent->root);
	vec_for_each(file, &parent->files)
		vec_push(&child->files, { file_cache_retain(table->cache, file->cached),
					  arena_strdup(&child->arena, file->path), file->start,
					  file->end, file->offset });
	code_map_inherit(&child->code, table->cache, &parent->code);
	child->doubted = parent->doubted;
	return child;
}

static struct watched *on_exec(struct processes *table, struct watched *old,
			       const struct record *record, const struct ft_exec *exec)
{
	const char *arguments = exec->text + record_tail(record, exec->text, exec->path_size);
	kept_event_vec events = {};
	struct watched *process;

	if (old) {
		events = old->events;
		old->events = (kept_event_vec){};
	}
	process = processes_add(table, (pid_t)exec->header.pid, exec->header.time);
	process->events = events;
	comm_copy(process->comm, exec->header.comm);
	process->start_time = exec->header.time + table->to_wall_clock;
	process->exe = record_path(record, exec->text, exec->path_size, &process->arena);
	argv_split(arguments, record_tail(record, arguments, exec->argv_size), &process->arena,
		   &process->argv);
	process->root = file_cache_acquire_root(table->cache, process->pid, &exec->root);
	return process;
}

/* FT_MAPPED says that a file is about to be loaded, and an FT_CODE_ record where code now is. */
static void on_mapping(struct processes *table, struct watched *process,
		       const struct record *record, const struct ft_mapped *mapped)
{
	struct cached_mapping code = { .start = mapped->start, .end = mapped->end };
	uint32_t type = mapped->header.type;
	AUTO_ARENA arena = {};

	if (type == FT_MAPPED || type == FT_CODE_FILE) {
		if (mapped->path_size)
			code.path = record_path(record, mapped->path, mapped->path_size, &arena);
		code.cached = file_cache_acquire_mapped(table->cache, mapped, code.path);
		code.path = code.path ?: code.cached && code.cached->path ? code.cached->path : "?";
		code.offset = mapped->offset;
	}
	if (type == FT_MAPPED)
		return add_file(table, process, code);
	if (type == FT_CODE_VDSO)
		code.path = VDSO_NAME;
	if (!process->root)
		process->root = file_cache_acquire_root(table->cache, (pid_t)mapped->header.tid,
							&mapped->root);
	/* Only /proc can tell whether a file's code has been moved to this memory. */
	process->doubted |= code_map_has_file_at(&process->code, code.start, code.end);
	code_map_add(&process->code, table->cache, &code, mapped->header.time);
	file_cache_release(table->cache, code.cached);
}

struct watched *processes_apply(struct processes *table, const struct record *record)
{
	const struct ft_header *header = record->header;
	pid_t pid = (pid_t)header->pid;
	struct watched *process = processes_find(table, pid);
	uint32_t type = header->type;

	if (type == FT_FORK && RECORD_AS(record, struct ft_fork))
		return on_fork(table, (const void *)header);
	if (type == FT_EXEC && RECORD_AS(record, struct ft_exec))
		return on_exec(table, process, record, (const void *)header);
	if (type == FT_LEAVE) {
		processes_end(table, pid, header->time);
		return NULL;
	}
	if (type == FT_ENTER || !process)
		process = processes_add_from_proc(table, pid, type == FT_ENTER ? header->time : 0);
	if ((type == FT_MAPPED || (type >= FT_CODE_FILE && type <= FT_CODE_VDSO)) &&
	    RECORD_AS(record, struct ft_mapped))
		on_mapping(table, process, record, (const void *)header);
	process->doubted |= type == FT_CODE_UNLISTED;
	return process;
}

/*
 * However many events follow, these stay: the last sending of a signal that may yet be fatal, and
 * the governor's disarming of a probe, which makes that probe's events stale.
 */
static bool must_stay(const kept_event_vec *events, size_t index)
{
	const struct event *event = &events->items[index].event;

	if (event->type == EVENT_DISARMED)
		return starts_with(event->detail, "governor");
	if (event->type != EVENT_SIGNAL || event->ignored)
		return false;
	while (++index < events->count) {
		const struct event *later = &events->items[index].event;

		if (later->type == EVENT_SIGNAL && later->signal == event->signal &&
		    !later->ignored)
			return false;
	}
	return true;
}

void processes_remember(struct processes *table, struct watched *process, const struct event *event)
{
	kept_event_vec *events = &process->events;

	kept_events_add(events, event);
	for (size_t i = 0; i + table->history_size + SPARE_EVENTS < events->count; i++) {
		if (!must_stay(events, i)) {
			arena_deinit(&events->items[i].arena);
			vec_erase(events, i, 1);
			break;
		}
	}
}

struct sender watched_sender(const struct watched *process, int signal)
{
	AUTO_VEC event_vec events = {};

	vec_for_each(kept, &process->events)
		vec_push(&events, kept->event);
	return events_sender(&events, signal, UINT64_MAX);
}
