#include "target/processes.h"

#include "proc/process.h"

/* A JIT that maps a new file for each function would otherwise use up our descriptors. */
#define MAX_LOADED_FILES 4096
#define SPARE_EVENTS 16

static void forget_image(struct processes *table, struct watched *process)
{
	vec_for_each(file, &process->files)
		file_cache_release(table->cache, file->pin);
	file_cache_release(table->cache, process->root);
	vec_free(&process->files);
	vec_free(&process->argv);
	arena_deinit(&process->arena);
	process->exe = NULL;
	process->root = NULL;
	process->oom = (struct oom_kill){};
}

void processes_remove(struct processes *table, pid_t pid)
{
	struct watched *process = map_remove(&table->by_pid, KEY(pid));

	if (!process)
		return;
	forget_image(table, process);
	kept_events_deinit(&process->events);
	free(process);
}

void processes_deinit(struct processes *table)
{
	map_for_each(entry, &table->by_pid)
		processes_remove(table, ((struct watched *)entry->value)->pid);
	map_deinit(&table->by_pid);
}

struct watched *processes_find(const struct processes *table, pid_t pid)
{
	return map_get(&table->by_pid, KEY(pid));
}

struct watched *processes_add(struct processes *table, pid_t pid)
{
	struct watched *process = must_calloc(1, sizeof(*process));

	processes_remove(table, pid);
	process->pid = pid;
	map_put(&table->by_pid, KEY(pid), process);
	return process;
}

/* Takes over the mapping's pin, and copies its path. */
static void add_file(struct processes *table, struct watched *process, struct cached_mapping file)
{
	file_cache_examine(table->cache, file.pin);
	file.pin->path = file.pin->path ?: must_strdup(file.path);
	for (size_t i = 0; i < process->files.count; i++) {
		struct cached_mapping *old = &process->files.items[i];

		/* A plugin that is loaded over and over is one entry, and one copy of its path. */
		if (old->pin != file.pin || old->offset != file.offset)
			continue;
		file_cache_release(table->cache, old->pin);
		file.path = old->path;
		vec_erase(&process->files, i, 1);
		vec_push(&process->files, file);
		return;
	}
	if (process->files.count == MAX_LOADED_FILES) {
		file_cache_release(table->cache, vec_last(&process->files)->pin);
		process->files.count--;
	}
	file.path = arena_strdup(&process->arena, file.path);
	vec_push(&process->files, file);
}

struct watched *processes_add_from_proc(struct processes *table, pid_t pid)
{
	struct watched *process = processes_add(table, pid);
	AUTO_VEC cached_mapping_vec mappings = {};
	pid_t tid = process_live_thread(pid);
	struct process_status status;
	AUTO_ARENA arena = {};

	if (!tid || process_read_status(pid, &status))
		return process;
	comm_copy(process->comm, status.comm);
	process->start_time = process_start_time(pid);
	process->exe = process_read_exe(tid, &process->arena);
	process_read_argv(tid, &process->arena, &process->argv);
	process->root = file_cache_acquire_root(table->cache, tid, NULL);
	file_cache_acquire_process(table->cache, pid, &arena, &mappings);
	vec_for_each(mapping, &mappings)
		add_file(table, process, *mapping);
	return process;
}

static void set_command(struct watched *process, const char *exe, const char *const *argv,
			size_t count)
{
	process->exe = arena_strdup(&process->arena, exe);
	for (size_t i = 0; i < count; i++)
		vec_push(&process->argv, arena_strdup(&process->arena, argv[i]));
}

struct watched *processes_fork(struct processes *table, const struct event *fork)
{
	const struct watched *parent = processes_find(table, (pid_t)fork->parent);
	struct watched *child;

	if (!parent || fork->parent == fork->pid)
		return processes_add_from_proc(table, (pid_t)fork->pid);
	child = processes_add(table, (pid_t)fork->pid);
	comm_copy(child->comm, fork->comm);
	child->start_time = parent->start_time; /* of its image */
	set_command(child, parent->exe, parent->argv.items, parent->argv.count);
	child->root = file_cache_retain(table->cache, parent->root);
	vec_for_each(file, &parent->files) {
		struct cached_mapping *copy = vec_add(&child->files);

		*copy = *file;
		copy->path = arena_strdup(&child->arena, file->path);
		file_cache_retain(table->cache, file->pin);
	}
	return child;
}

void processes_exec(struct processes *table, struct watched *process, const struct event *exec,
		    const struct ft_file_id *root)
{
	forget_image(table, process);
	comm_copy(process->comm, exec->comm);
	process->start_time = exec->time;
	set_command(process, exec->path, exec->strings, exec->string_count);
	process->root = file_cache_acquire_root(table->cache, process->pid, root);
}

void processes_map_file(struct processes *table, struct watched *process,
			const struct ft_mapped *record, const char *path)
{
	struct cached_file *pin = file_cache_acquire_mapped(table->cache, record, path);

	if (!pin)
		return;
	path = path ?: pin->path ?: "?";
	add_file(table, process,
		 (struct cached_mapping){ pin, path, record->start, record->end, record->offset });
}

/* The last sending of a signal that may yet be fatal stays, however many events follow it. */
static bool must_stay(const kept_event_vec *events, size_t index)
{
	const struct event *event = &events->items[index].event;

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
