/* Sets a session up, and keeps it in order, whoever runs its loop. */
#include "watch/state.h"

#include "base/clock.h"
#include "base/file.h"
#include "target/file_openers.h"
#include "target/linked_files.h"

#define CLOCK_READING_NS 200000 /* any longer, and we were preempted */
#define CLOCK_STEP_NS (10 * NS_PER_MS)

void session_deinit(struct session *s)
{
	armer_destroy(s->armer);
	cpu_workers_stop(s->openers);
	kept_events_deinit(&s->arming_events);
	captures_deinit(&s->captures);
	processes_deinit(&s->processes);
	file_cache_destroy(s->cache);
	usdt_registry_deinit(&s->registry);
	tracer_destroy(s->tracer);
	debug_search_deinit(&s->search);
	output_close(&s->output);
	target_deinit(&s->target);
}

/* Only a step of the wall clock moves our times, so that they stay in order. */
static void follow_wall_clock(struct session *s)
{
	uint64_t before, wall, after, offset;

	do {
		before = tracer_now(s->tracer);
		wall = clock_ns(CLOCK_REALTIME);
		after = tracer_now(s->tracer);
	} while (after - before > CLOCK_READING_NS);
	offset = wall - after;
	if (offset - s->to_wall_clock + CLOCK_STEP_NS > 2 * CLOCK_STEP_NS)
		s->to_wall_clock = offset;
}

static bool arms_each_process(const struct watch_options *options)
{
	return !options->no_probes && (options->specs.count || !options->target.all);
}

static int start_kernel_side(struct session *s, struct error *error)
{
	const struct watch_options *options = s->options;
	struct tracer_options tracer_options = {
		.scope = s->target.scope,
		.probe_buffer_size = options->buffer_size,
		.history_size = options->history_size,
		.probes = arms_each_process(options) || options->prearm.count,
		.unattended = s->on_death,
		.crash_buffer_size = options->crash_buffer_size,
	};
	struct armer_options armer_options = { &options->specs, arms_each_process(options),
					       .lenient = s->on_death };
	int result = tracer_create(&tracer_options, &s->tracer, error);

	if (result)
		return result;
	s->cache = s->on_death ? file_cache_create_unparsed(s->tracer)
			       : file_cache_create(s->tracer, &s->search);
	s->processes = (struct processes){ s->cache, s->on_death ? 0 : options->history_size };
	usdt_registry_init(&s->registry, s->tracer);
	if (tracer_options.probes)
		s->armer = armer_create(&armer_options, s->cache, &s->registry);
	follow_wall_clock(s);
	s->position = tracer_now(s->tracer);
	return file_openers_start(s->tracer, s->cache, &s->openers, error)
		       ?: tracer_attach(s->tracer, error);
}

static void add_command(struct session *s)
{
	const struct command *command = &s->target.command;
	struct watched *process = processes_add(&s->processes, command->pid);
	AUTO_VEC string_vec paths = {};
	AUTO_ARENA arena = {};

	strncpy(process->comm, base_name(command->path), sizeof(process->comm) - 1);
	if (!arms_each_process(s->options))
		return;
	linked_files_list(command->path, s->options->target.command.user, &arena, &paths);
	armer_add_command(s->armer, command->pid, &paths);
}

static int start_watching(struct session *s, struct error *error)
{
	AUTO_VEC int_vec pids = {};
	int result = target_enrol(&s->target, s->tracer, &pids, error);

	vec_for_each(path, &s->options->prearm)
		result = result ?: armer_prearm(s->armer, *path, error);
	if (result)
		return result;
	vec_for_each(pid, &pids) {
		const struct watched *process;

		if (*pid == s->target.command.pid) {
			add_command(s);
			continue;
		}
		process = processes_add_from_proc(&s->processes, *pid);
		if (s->armer)
			armer_add_process(s->armer, process);
	}
	return s->armer ? armer_start(s->armer, s->target.description.data, error) : 0;
}

int session_start(struct session *s, struct error *error)
{
	file_raise_limit();
	return start_kernel_side(s, error) ?: start_watching(s, error);
}

void session_keep_house(struct session *s)
{
	if (tracer_unwatched_processes(s->tracer) && !s->warned_of_full_table) {
		notice("some new processes are not watched: the limit is %d at once",
		       FT_MAX_PROCESSES);
		s->warned_of_full_table = true;
	}
	tracer_count_skipped_hooks(s->tracer);
	file_cache_sweep(s->cache);
	follow_wall_clock(s);
}
