#include "drun/following.h"

#include <errno.h>
#include <fcntl.h>

#include "base/text.h"
#include "kernel/features.h"
#include "target/linked_files.h"
#include "target/process_history.h"

/* Without uprobe_multi, each site takes tens of milliseconds to release. */
#define MAX_SLOW_SITES 1024
#define SPARE_DESCRIPTORS 8

static struct usdt_file *choose(void *context, pid_t pid, const struct cached_file *cached,
				const char *path)
{
	struct d_following *f = context;

	f->has_ruby_extension |= path && streq(base_name(path), RUBY_EXTENSION);
	return d_user_probes_choose(&f->user, pid, &cached->id, cached->fd, path ?: "");
}

static int publish(void *context, const struct d_probe *probe)
{
	struct d_following *f = context;

	return f->programs ? d_memory_publish(f->memory, probe) : 0;
}

static bool names_any_process(const struct d_probes *probes)
{
	vec_for_each(trigger, &probes->triggers)
		if ((*trigger)->hook->names_user_addresses && (*trigger)->kind != D_TRIGGER_RUN &&
		    (*trigger)->kind != D_TRIGGER_USER)
			return true;
	return false;
}

/* No more is followed than the script can fire in. */
static void choose_scope(struct d_following *f)
{
	pid_t target = f->probes->script->environment.target;
	struct target *followed = &f->followed;

	*followed = (struct target){ .description = f->given->description,
				     .command.pid = f->given->command.pid };
	if (f->given->cgroups.count) {
		followed->scope = FT_SCOPE_CGROUPS;
		followed->cgroups = f->given->cgroups;
	} else if (d_user_probes_want(&f->user, ALL_PROCESSES) || names_any_process(f->probes)) {
		followed->scope = FT_SCOPE_HOST;
	} else {
		vec_for_each(wanted, &f->user.wanted)
			vec_push(&followed->processes, target_process_of(f->given, wanted->pid));
		/* For printa()'s %A. */
		if (target && f->probes->script->names_user_addresses &&
		    !d_user_probes_want(&f->user, target))
			vec_push(&followed->processes, target_process_of(f->given, target));
	}
}

static int load_programs(struct d_following *f, struct error *error)
{
	struct usdt_programs *programs = &f->client.programs;
	bool multi = feature_uprobe_multi();

	*programs = (struct usdt_programs){ -1, -1 };
	f->user.site_limit = multi || !f->programs ? D_MAX_USER_SITES : MAX_SLOW_SITES;
	if (!f->programs)
		return 0;
	programs->event = d_programs_load_user(f->programs, false, error);
	if (programs->event < 0 || !multi)
		return MIN(programs->event, 0);
	programs->multi = d_programs_load_user(f->programs, true, error);
	return MIN(programs->multi, 0);
}

static int create_armer(struct d_following *f, struct error *error)
{
	static const probe_spec_vec no_specs;
	int result = load_programs(f, error);

	if (result)
		return result;
	f->client.choose = choose;
	f->client.context = f;
	f->client.by_file = !f->given->cgroups.count;
	f->client.ahead_trigger = RUBY_FILES;
	usdt_registry_init(&f->registry, f->tracing.tracer);
	f->armer = armer_create(&(struct armer_options){ &no_specs, true, .client = &f->client },
				f->tracing.cache, &f->registry);
	vec_for_each(path, &f->options->prearm)
		result = result ?: armer_prearm(f->armer, *path, error);
	return result;
}

static void add_program(struct d_following *f, pid_t pid, const char *program)
{
	AUTO_VEC string_vec paths = {};

	linked_files_list(program, f->options->target.command.user, &f->arena, &paths);
	for (size_t i = paths.count; i--;) {
		const char *path = paths.items[i], *name = base_name(path);

		for_each_runtime(runtime)
			if (streq(name, runtime->launcher))
				vec_push(&paths,
					 arena_printf(&f->arena, "%.*s%s", (int)(name - path), path,
						      runtime->launched));
	}
	armer_add_command(f->armer, pid, &paths);
}

/* A program with a provider's name is armed, so that the first to run it misses nothing. */
static void add_likely_program(struct d_following *f, const struct d_wanted *wanted)
{
	static const char *const suffixes[] = { "", "3" };
	int length = (int)strcspn(wanted->provider, "*?[");

	array_for_each(suffix, suffixes) {
		AUTO_FREE char *path = NULL;

		if (length && !command_search(arena_printf(&f->arena, "%.*s%s", length,
							   wanted->provider, *suffix),
					      &path))
			add_program(f, ALL_PROCESSES, path);
	}
}

/* Ruby loads the extension just before it is needed, which leaves no time to arm it then. */
static void expect_ruby_extension(struct d_following *f)
{
	vec_for_each(wanted, &f->user.wanted)
		if (d_ruby_needs_extension(wanted) && !f->client.ahead_files.count)
			ruby_list_extensions(f->options->target.command.argv, &f->arena,
					     &f->client.ahead_files);
}

/* With too few, a file that could not be opened would look like one that has no probes. */
static int check_spare_descriptors(struct error *error)
{
	int fds[SPARE_DESCRIPTORS], result = 0;

	array_for_each(fd, fds) {
		*fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
		if (*fd < 0)
			result = error_set_errno(error, errno, "cannot open the processes' files");
	}
	array_for_each(fd, fds)
		close_fd(fd);
	return result;
}

static int find_probes(struct d_following *f, const int_vec *pids, struct error *error)
{
	const struct command *command = &f->given->command;
	char *const *argv = f->options->target.command.argv;
	int result;

	if (!f->armer)
		return 0;
	vec_for_each(pid, pids)
		if (*pid != command->pid)
			armer_scan_process(f->armer, *pid);
	if (command->pid)
		add_program(f, command->pid, command->path);
	if (argv && ruby_loads_extension(argv)) {
		f->has_ruby_extension = true;
		expect_ruby_extension(f);
		armer_add_command(f->armer, command->pid, &f->client.ahead_files);
	}
	result = check_spare_descriptors(error) ?: d_explain_unmatched(f, error);
	if (result || !f->programs)
		return result;
	expect_ruby_extension(f);
	vec_for_each(wanted, &f->user.wanted)
		if (!wanted->pid && f->client.by_file)
			add_likely_program(f, wanted);
	return 0;
}

static struct tracer_options choose_tracer_options(const struct d_following *f)
{
	return (struct tracer_options){
		.control = f->probes->user_trigger,
		.no_crashes = true,
		.code = f->probes->script->names_user_addresses && f->programs,
	};
}

int d_following_load(struct d_following *f, struct error *error)
{
	struct tracer_options options = choose_tracer_options(f);
	int result = tracer_create(&options, &f->tracing.tracer, error)
			     ?: d_programs_load_beside(f->programs, f->tracing.tracer, error);

	return result ?: options.control ? load_programs(f, error) : 0;
}

int d_following_start(struct d_following *f, struct error *error)
{
	struct tracer_options options = choose_tracer_options(f);
	bool arms = options.control, names = options.code;
	AUTO_VEC int_vec pids = {};
	int result;

	if (!arms && !names)
		return 0;
	f->user = (struct d_user_probes){ f->probes, .publish = publish, .context = f };
	d_user_probes_init(&f->user);
	vec_for_each(directory, &f->options->debug_directories)
		vec_push(&f->user.search.directories, *directory);
	choose_scope(f);
	options.scope = f->followed.scope;
	result = tracing_start(&f->tracing, &options, &f->options->debug_directories, error);
	if (!result && names)
		result = d_programs_load_beside(f->programs, f->tracing.tracer, error);
	if (!result && arms)
		result = create_armer(f, error);
	if (result)
		return result;
	if (names)
		user_stacks_init(&f->stacks, &f->tracing.processes);
	f->stacks.keeps_routes = names;
	/* Only names need the table of processes. The arming thread reads /proc for itself. */
	result = names ? tracing_enrol(&f->tracing, &f->followed, &pids, error)
		       : target_enrol(&f->followed, f->tracing.tracer, &pids, error);
	return result ?: find_probes(f, &pids, error);
}

int d_following_arm(struct d_following *f, struct error *error)
{
	return f->armer ? armer_start(f->armer, "", error) : 0;
}

void d_following_stop(struct d_following *f)
{
	if (!f->armer)
		return;
	armer_stop(f->armer, "");
	d_warn_of_limit(f);
}

void d_following_deinit(struct d_following *f)
{
	map_for_each(note, &f->stacks.notes)
		notice("%s", (const char *)note->value);
	armer_destroy(f->armer);
	d_user_probes_deinit(&f->user);
	usdt_registry_deinit(&f->registry);
	user_stacks_deinit(&f->stacks);
	tracing_deinit(&f->tracing);
	vec_free(&f->client.ahead_files);
	vec_free(&f->followed.processes);
	arena_deinit(&f->arena);
}

void d_following_catch_up(struct d_following *f, kept_event_vec *events)
{
	struct tracer *tracer = f->tracing.tracer;
	struct record record;

	if (!tracer)
		return;
	if (f->stacks.processes)
		process_history_follow(f->stacks.processes);
	else
		while (ring_peek(tracer_ring(tracer, FT_STREAM_LIFECYCLE), &record) == RING_READY)
			ring_pop(tracer_ring(tracer, FT_STREAM_LIFECYCLE));
	if (f->armer)
		armer_collect(f->armer, events);
	if (!f->warned_of_loss &&
	    (tracer_unwatched_processes(tracer) || f->tracing.processes.lost)) {
		notice("processes came too fast to follow them all: some probes or names may be "
		       "missing");
		f->warned_of_loss = true;
	}
}

void d_following_forget(struct d_following *f, uint64_t before)
{
	process_history_forget(&f->tracing.processes, before);
	if (f->tracing.cache)
		file_cache_sweep(f->tracing.cache);
}
