#include "target/tracing.h"

#include "base/clock.h"
#include "kernel/features.h"

#define CLOCK_READING_NS 200000 /* any longer, and we were preempted */
/* The kernel looks at every process that maps a file to arm one, and no ring is read meanwhile. */
#define ARMING_NS (100 * NS_PER_MS)
#define SHUTDOWN_NS (200 * NS_PER_MS) /* from a runtime's report of an error to its exit */
#define CLOCK_STEP_NS (10 * NS_PER_MS)

/* Runs on the CPU of the process that maps the file, ahead of it, before the file can go. */
static void on_open_request(void *cache, const void *record, size_t size)
{
	struct ft_mapped mapped;

	if (size < sizeof(mapped))
		return;
	memcpy(&mapped, record, sizeof(mapped)); /* a perf buffer does not align it */
	file_cache_release(cache, file_cache_acquire_mapped(cache, &mapped, NULL));
	file_cache_release(cache,
			   file_cache_acquire_root(cache, (pid_t)mapped.header.tid, &mapped.root));
}

int tracing_start(struct tracing *t, const struct tracer_options *options,
		  const string_vec *debug_directories, struct error *error)
{
	int result = feature_check_privilege(error) ?: feature_check_sysfs(error) ?: tracer_create(options, &t->tracer, error);

	if (result)
		return result;
	vec_for_each(directory, debug_directories)
		vec_push(&t->search.directories, *directory);
	t->cache = file_cache_create(t->tracer, options->background ? NULL : &t->search);
	if (options->hooks) {
		/* Only if every process is watched may a file be armed for all. */
		t->hooks = fatal_hooks_create(t->tracer, options->scope == FT_SCOPE_HOST &&
								 tracer_sees_host(t->tracer));
		file_cache_use_hooks(t->cache, t->hooks);
	}
	t->processes = (struct processes){
		.tracer = t->tracer,
		.cache = t->cache,
		.history_size = options->background ? 0 : options->history_size,
		.keeps_past = options->code,
	};
	tracing_follow_wall_clock(t);
	result = cpu_workers_start(tracer_open_requests_fd(t->tracer), on_open_request, t->cache,
				   &t->openers, error);
	return result ?: tracer_attach(t->tracer, error);
}

void tracing_deinit(struct tracing *t)
{
	cpu_workers_stop(t->openers);
	processes_deinit(&t->processes);
	file_cache_destroy(t->cache);
	fatal_hooks_destroy(t->hooks);
	tracer_destroy(t->tracer);
	debug_search_deinit(&t->search);
}

int tracing_enrol(struct tracing *t, const struct target *target, int_vec *added,
		  struct error *error)
{
	int result = target_enrol(target, t->tracer, added, error);

	vec_for_each(pid, added)
		if (*pid != target->command.pid)
			processes_add_from_proc(&t->processes, *pid, 0);
	return result;
}

void tracing_follow_wall_clock(struct tracing *t)
{
	uint64_t before, wall, after, offset;

	do {
		before = tracer_now(t->tracer);
		wall = clock_ns(CLOCK_REALTIME);
		after = tracer_now(t->tracer);
	} while (after - before > CLOCK_READING_NS);
	offset = wall - after;
	if (offset - t->processes.to_wall_clock + CLOCK_STEP_NS > 2 * CLOCK_STEP_NS)
		t->processes.to_wall_clock = offset;
}

void tracing_follow_hooks(struct tracing *t)
{
	uint64_t deadline = monotonic_ns() + ARMING_NS;

	if (!t->hooks || fatal_hooks_are_by_file(t->hooks))
		return;
	map_for_each(entry, &t->processes.by_pid) {
		struct watched *process = entry->value;

		if (process->hooked_at != NOT_HOOKED || monotonic_ns() > deadline)
			continue;
		vec_for_each(file, &process->files)
			file_cache_arm_hook(t->cache, process->pid, file->cached);
		process->hooked_at = tracer_now(t->tracer);
	}
	fatal_hooks_prune(t->hooks);
}

bool tracing_may_have_missed_hook(const struct tracing *t, const struct watched *process,
				  uint64_t exit_time)
{
	if (!t->hooks || fatal_hooks_are_by_file(t->hooks) ||
	    process->hooked_at < exit_time - SHUTDOWN_NS)
		return false;
	vec_for_each(file, &process->files)
		if (file->cached && file->cached->hook.offset)
			return true;
	return false;
}
