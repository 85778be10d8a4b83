#include "drun/run.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/wait.h"
#include "drun/following.h"
#include "drun/listing.h"
#include "drun/output/consumer.h"
#include "drun/sources.h"
#include "drun/system_values.h"
#include "kernel/btf_subset.h"
#include "kernel/features.h"
#include "model/records_json.h"
#include "target/run_signals.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU
#define UPKEEP_INTERVAL_NS NS_PER_SECOND
/* A slow switchrate saves DTrace work. Here it would only fill the buffer. */
#define MAX_POLL_MS 20
#define MAX_ROUNDS 8

struct d_run {
	struct d_run_options *options;
	struct arena arena;
	struct target target;
	VEC(struct pollfd) fds; /* signals, records, and then each target that is alive */
	int_vec live_pids, exited_pids;

	string_vec wide_variables;
	struct d_script script;
	struct d_probes probes;
	VEC(const struct d_description *) descriptions;
	struct kernel_symbols kernel_symbols;
	struct d_memory memory;
	struct d_programs *programs;
	struct d_following following;
	struct d_output output;
	struct d_shell shell;
	struct d_consumer consumer;
	bool targets_have_ended;
};

enum {
	SIGNALS,
	RECORDS,
	FIRST_TARGET,
};

static void run_deinit(struct d_run *s)
{
	d_consumer_deinit(&s->consumer);
	d_output_close(&s->output);
	d_following_deinit(&s->following);
	d_programs_destroy(s->programs);
	d_memory_deinit(&s->memory);
	kernel_symbols_deinit(&s->kernel_symbols);
	d_probes_deinit(&s->probes);
	d_script_deinit(&s->script);
	vec_for_each(fd, &s->fds)
		if (fd != &s->fds.items[RECORDS])
			close_fd(&fd->fd);
	vec_free(&s->fds);
	vec_free(&s->live_pids);
	vec_free(&s->exited_pids);
	vec_free(&s->descriptions);
	vec_free(&s->wide_variables);
	target_deinit(&s->target);
	arena_deinit(&s->arena);
}

static int read_sources(struct d_run *s, struct error *error)
{
	struct d_run_options *options = s->options;
	d_source_vec all = {};
	int result = 0;

	vec_for_each(source, &options->sources) {
		if (!result && source->name)
			result = d_source_read(source, &s->arena, error);
		if (!result && source->name && options->options.cpp)
			result = d_source_preprocess(source, &options->preprocessor,
						     &options->options, &s->arena, error);
	}
	vec_for_each(folder, &options->libraries)
		result = result ?: d_sources_add_libraries(&all, *folder, &s->arena, error);
	vec_for_each(source, &options->sources)
		vec_push(&all, *source);
	vec_free(&options->sources);
	options->sources = all;
	return result;
}

static int match(void *context, struct d_description *description, struct error *error)
{
	struct d_run *s = context;

	vec_push(&s->descriptions, description);
	return d_probes_match(&s->probes, description, error);
}

static uint64_t find_kernel_symbol(void *context, const char *name)
{
	return kernel_symbols_find(&((struct d_run *)context)->kernel_symbols, name);
}

static struct d_environment find_environment(struct d_run *s)
{
	const struct target *target = &s->target;
	struct stat namespace = {};
	struct timespec jiffy = {};
	struct d_environment environment = {
		s->options->macros,
		target->command.pid
			?: target->processes.count ? target->processes.items->pid
						   : 0,
		target->command.pid,
		target->cgroups.count ? target->cgroups.items->id : 0,
		.to_wall_clock = clock_ns(CLOCK_REALTIME) - monotonic_ns(),
		.cpus = MAX(libbpf_num_possible_cpus(), 1),
		.online_cpus = sysconf(_SC_NPROCESSORS_ONLN),
		.page_size = sysconf(_SC_PAGESIZE),
		.physical_pages = sysconf(_SC_PHYS_PAGES),
		.syscalls_may_sleep = feature_sleepable_tracepoints(),
		.btf_path = KERNEL_BTF_PATH,
		.only_listing = s->options->list,
		.context = s,
		.match = match,
		.kernel_symbol = find_kernel_symbol,
	};

	stat("/proc/self/ns/pid", &namespace);
	environment.pid_namespace = namespace.st_ino == FIRST_PID_NAMESPACE ? 0 : namespace.st_ino;
	clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
	environment.jiffy = jiffy.tv_nsec;
	return environment;
}

/* One wider variable can make another too narrow, so this may take a few rounds. */
static int compile(struct d_run *s, struct error *error)
{
	struct d_environment environment = find_environment(s);

	for (int round = 0; round < MAX_ROUNDS; round++) {
		int result;

		environment.wide_variables = s->wide_variables;
		d_script_init(&s->script, &s->options->options, &environment);
		d_probes_init(&s->probes, &s->script);
		result = d_script_compile(&s->script, s->options->sources.items,
					  s->options->sources.count, error);
		if (result || !s->script.too_narrow.count)
			return result;
		vec_for_each(name, &s->script.too_narrow)
			vec_push(&s->wide_variables, arena_strdup(&s->arena, *name));
		if (round == MAX_ROUNDS - 1)
			break;
		d_probes_deinit(&s->probes);
		d_script_deinit(&s->script);
		s->descriptions.count = 0;
	}
	error_set(error, E2BIG,
		  "a 64-bit value passes through more than %d undeclared variables to %s",
		  MAX_ROUNDS, *vec_last(&s->wide_variables));
	error_hint(error, "declare them, as in: int64_t x;");
	return -E2BIG;
}

/* -e looks in no process, so a bare name is a provider only where a run could find one. */
static int check_providers(struct d_run *s, struct error *error)
{
	bool has_processes =
		s->script.environment.target || s->target.cgroups.count || s->options->prearm.count;

	vec_for_each(description, &s->descriptions)
		if (d_names_bare_provider(*description) && !(*description)->matched &&
		    !s->script.options.zdefs &&
		    (!has_processes || d_nearest_provider(*description)))
			return d_probes_no_provider(&s->probes, *description, error);
	return 0;
}

static void describe_compilation(struct d_run *s)
{
	AUTO_STRBUF text = {};

	if (s->options->verbose)
		vec_for_each(mapping, &s->script.mappings)
			notice("%s", *mapping);
	if (!s->options->list) {
		d_warn_of_old_syscalls(&s->probes);
		d_warn_of_unseen_probes(&s->probes);
	}
	if (s->options->disassemble)
		d_list_instructions(&text, &s->probes);
	file_write_all(STDERR_FILENO, text.data, text.size);
}

static void update_system(struct d_run *s)
{
	if (s->script.reads_system)
		d_update_system_values(s->memory.globals->system, s->script.environment.page_size);
}

static int follow(struct d_run *s, struct error *error)
{
	s->following =
		(struct d_following){ s->options, &s->target, &s->probes, &s->memory, s->programs };
	return s->options->load_only ? d_following_load(&s->following, error)
				     : d_following_start(&s->following, error);
}

static int load(struct d_run *s, struct error *error)
{
	int result = d_memory_init(&s->memory, &s->script, &s->probes, error);

	result = result ?: d_programs_create(&s->probes, &s->memory, &s->programs, error);
	return result ?: follow(s, error);
}

static int list(struct d_run *s, struct error *error)
{
	int result = follow(s, error) ?: d_output_open(&s->output, s->options->output_path, error);

	if (result)
		return result;
	d_list_probes(&s->output.text, &s->probes, s->options->verbose);
	return d_output_flush(&s->output, error);
}

static int report_matches(struct d_run *s, struct error *error)
{
	size_t total = 0;

	vec_for_each(source, &s->options->sources) {
		size_t count = 0;

		vec_for_each(description, &s->descriptions)
			count += (*description)->position.source == source ? (*description)->matched
									   : 0;
		total += count;
		if (!s->script.options.quiet && !source->is_included)
			notice("%s '%.*s' matched %zu probe%s",
			       source->name ? "script" : "description",
			       (int)(source->name ? strlen(source->name)
						  : strcspn(source->text, "{/\n")),
			       source->name ?: source->text, count, plural(count));
	}
	if (!total && !s->probes.user_trigger && !s->script.options.zdefs)
		return error_set(error, ENOENT, "no probes matched");
	return 0;
}

static void write_event(struct d_run *s, const struct event *event)
{
	if (s->script.options.json)
		event_to_json(&s->output.text, event);
}

static void catch_up_with_processes(struct d_run *s)
{
	CLEANUP(kept_events_deinit) kept_event_vec events = {};

	d_following_catch_up(&s->following, &events);
	vec_for_each(kept, &events) {
		kept->event.time += s->script.environment.to_wall_clock;
		write_event(s, &kept->event);
		if (kept->event.type == EVENT_DISARMED && starts_with(kept->event.detail, "cannot"))
			notice("the probes of %s %s", kept->event.path, kept->event.detail);
	}
}

/* One that has ended already gets no descriptor. */
static int watch_target(struct d_run *s, struct target_process process, struct error *error)
{
	int fd = (int)syscall(SYS_pidfd_open, process.pid, 0);
	struct process_status status;

	if (fd < 0 && errno != ESRCH)
		return error_set_errno(error, errno, "cannot wait for pid %d", process.pid);
	if (process.start_ticks && target_process_read_status(process, &status) == -ESRCH)
		close_fd(&fd);
	vec_push(&s->fds, { fd, POLLIN });
	vec_push(&s->live_pids, process.pid);
	return 0;
}

/* Everything is attached before BEGIN runs, and nothing fires until it has. */
static int start(struct d_run *s, struct error *error)
{
	int result = feature_check_privilege(error);

	vec_push(&s->fds, { result ?: run_signals_catch(error), POLLIN });
	result = MIN(s->fds.items[SIGNALS].fd, 0);
	result = result ?: load(s, error);
	result = result ?: d_output_open(&s->output, s->options->output_path, error);
	if (result)
		return result;
	vec_push(&s->fds, { s->memory.records.fd, POLLIN });
	vec_for_each(process, &s->target.processes)
		result = result ?: watch_target(s, *process, error);
	if (!result && s->target.command.pid)
		result = watch_target(s, (struct target_process){ s->target.command.pid }, error);
	s->shell.signal_fd = s->fds.items[SIGNALS].fd;
	s->consumer = (struct d_consumer){
		&s->script,
		&s->probes,
		&s->memory,
		&s->output,
		&s->shell,
		{ .kernel = &s->kernel_symbols,
		  .user = s->following.stacks.processes ? &s->following.stacks : NULL }
	};
	d_consumer_init(&s->consumer);
	if (s->options->verbose && !s->script.options.json)
		d_list_probes(&s->output.text, &s->probes, true);
	if (s->script.reads_system)
		d_set_cpu_topology(s->memory.globals->system, s->script.environment.cpus);
	update_system(s);
	return result
		       ?: d_programs_attach(s->programs,
					    s->target.cgroups.count ? s->target.cgroups.items->fd
								    : -1,
					    error);
}

static bool is_running(const struct d_run *s)
{
	return __atomic_load_n(&s->memory.globals->phase, __ATOMIC_ACQUIRE) == D_RUNNING;
}

static int flush(struct d_run *s, struct error *error)
{
	if (!s->consumer.failure)
		return d_output_flush(&s->output, error);
	*error = s->consumer.error;
	return s->consumer.failure;
}

/* "matched" and `ready` say that the probes are live, so they come last. */
static int begin(struct d_run *s, struct error *error)
{
	uint64_t time = clock_ns(CLOCK_REALTIME);
	uint32_t starting = D_STARTING;
	int result = d_following_arm(&s->following, error)
			     ?: d_programs_run(s->programs, D_ROLE_BEGIN, error);

	if (!result && __atomic_compare_exchange_n(&s->memory.globals->phase, &starting, D_RUNNING,
						   false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		result = d_programs_start_timers(s->programs, error);
	result = result ?: report_matches(s, error);
	write_event(s, &(struct event){ EVENT_READY, time });
	catch_up_with_processes(s);
	if (result || !s->target.command.pid || !is_running(s))
		return result;
	d_consumer_run(&s->consumer);
	return flush(s, error) ?: command_release(&s->target.command, error);
}

static void wait_for_work(struct d_run *s, bool caught_up)
{
	int timeout = (int)MIN(s->script.options.switchrate / (int64_t)NS_PER_MS + 1, MAX_POLL_MS);

	poll_or_pause(s->fds.items, s->fds.count, caught_up && !s->shell.interrupted ? timeout : 0);
	if (s->fds.items[SIGNALS].revents)
		d_shell_is_interrupted(&s->shell);
	for (size_t i = s->fds.count; i-- > FIRST_TARGET;) {
		if (!s->fds.items[i].revents && s->fds.items[i].fd >= 0)
			continue;
		vec_push(&s->exited_pids, s->live_pids.items[i - FIRST_TARGET]);
		close_fd(&s->fds.items[i].fd);
		vec_erase(&s->fds, i, 1);
		vec_erase(&s->live_pids, i - FIRST_TARGET, 1);
		s->targets_have_ended = !s->live_pids.count;
	}
}

static void do_upkeep(struct d_run *s, uint64_t now)
{
	/* A key's addresses have to be named before their process is forgotten. */
	if (s->script.names_user_addresses)
		d_consumer_collect(&s->consumer);
	if (!s->script.options.ring)
		d_following_forget(&s->following, now - UPKEEP_INTERVAL_NS);
	d_report_drops(&s->consumer);
}

static int run_loop(struct d_run *s, struct error *error)
{
	uint64_t next_upkeep = monotonic_ns() + UPKEEP_INTERVAL_NS;
	int result = 0;

	while (!result && !s->shell.interrupted && !s->targets_have_ended && is_running(s)) {
		uint64_t now = monotonic_ns();
		bool caught_up;

		update_system(s);
		catch_up_with_processes(s);
		caught_up = d_consumer_run(&s->consumer);
		if (d_aggregations_are_filling(&s->consumer.aggregations))
			d_consumer_collect(&s->consumer);
		if (now >= next_upkeep) {
			do_upkeep(s, now);
			next_upkeep = now + UPKEEP_INTERVAL_NS;
		}
		result = flush(s, error);
		if (!result && is_running(s))
			wait_for_work(s, caught_up);
	}
	return result;
}

/* Only -Z lets one get this far. */
static void warn_of_unmatched(struct d_run *s)
{
	struct error warning;

	vec_for_each(description, &s->descriptions) {
		if ((*description)->matched || (*description)->position.source->library)
			continue;
		d_probes_none_match(&s->probes, *description, &warning);
		d_hint_at_extension(&s->following, *description, &warning);
		warning_print(&warning);
	}
}

static int finish(struct d_run *s, struct error *error)
{
	struct d_consumer *consumer = &s->consumer;
	struct totals totals = {};
	int result;

	__atomic_store_n(&s->memory.globals->phase, D_STOPPED, __ATOMIC_SEQ_CST);
	d_programs_stop_timers(s->programs);
	catch_up_with_processes(s);
	d_consumer_collect(consumer);
	result = flush(s, error);
	d_shell_resume(&s->shell);
	d_following_stop(&s->following);
	warn_of_unmatched(s);
	vec_for_each(pid, &s->exited_pids)
		if (!s->script.options.quiet)
			notice("pid %d has exited", *pid);
	result = result ?: d_programs_run(s->programs, D_ROLE_END, error);
	if (result)
		return result;
	d_consumer_finish(consumer);
	d_shell_resume(&s->shell);
	d_report_drops(consumer);
	totals.probes = consumer->records;
	totals.lost = consumer->lost;
	write_event(s,
		    &(struct event){ EVENT_SUMMARY, clock_ns(CLOCK_REALTIME), .totals = &totals });
	return flush(s, error);
}

int d_run(struct d_run_options *options, int *status, struct error *error)
{
	CLEANUP(run_deinit) struct d_run s = { options, .target.command.channel = -1 };
	int result = read_sources(&s, error) ?: feature_check_sysfs(error) ?: target_init(&s.target, &options->target, error);

	*status = 0;
	result = result ?: compile(&s, error);
	if (result)
		return result;
	describe_compilation(&s);
	if (options->compile_only)
		return check_providers(&s, error);
	if (options->load_only)
		return load(&s, error);
	if (s.target.command.pid && s.target.cgroups.count)
		result = cgroup_admit(s.target.cgroups.items, s.target.command.pid, error);
	if (options->list)
		return result ?: list(&s, error);
	result = result ?: start(&s, error) ?: begin(&s, error);
	result = result ?: run_loop(&s, error) ?: finish(&s, error);
	if (!result)
		*status = s.memory.globals->exit_status;
	command_reap(&s.target.command, false);
	return result;
}
