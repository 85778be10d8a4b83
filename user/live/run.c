#include "live/run.h"

#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "crash/crash_files.h"
#include "live/live_capture.h"
#include "store/crash_file.h"

#define MAX_ATTEMPTS 3

struct run {
	const struct stacks_options *options;
	struct target target;
	struct output output;
	struct debug_search search;
	struct live_source source;
	VEC(struct target_process) processes;
	size_t reported, unreadable;
};

static void run_deinit(struct run *r)
{
	vec_free(&r->processes);
	processes_deinit(&r->source.table);
	file_cache_destroy(r->source.table.cache);
	kernel_symbols_deinit(&r->source.kernel_symbols);
	inspector_destroy(r->source.inspector);
	debug_search_deinit(&r->search);
	output_close(&r->output);
	target_deinit(&r->target);
}

/* A threaded cgroup lists threads, and a process may be named twice. */
static void add_process(struct run *r, struct target_process process, struct map *seen)
{
	struct process_status status;

	if (target_process_read_status(process, &status) || status.kernel_thread || status.dead ||
	    status.pid == getpid() || map_get(seen, KEY(status.pid)))
		return;
	map_put(seen, KEY(status.pid), seen);
	vec_push(&r->processes, { status.pid, status.start_ticks });
}

static void list_processes(struct run *r)
{
	AUTO_VEC int_vec pids = {};
	AUTO_MAP seen = {};
	size_t hidden = 0;

	vec_for_each(cgroup, &r->target.cgroups)
		cgroup_list_processes(cgroup, &pids);
	if (r->target.scope == FT_SCOPE_HOST)
		process_list_all(&pids);
	vec_for_each(pid, &pids) {
		hidden += !*pid;
		add_process(r, (struct target_process){ *pid }, &seen);
	}
	vec_for_each(process, &r->target.processes) {
		if (!map_get(&seen, KEY(process->pid)))
			vec_push(&r->processes, *process);
		map_put(&seen, KEY(process->pid), process);
	}
	if (hidden)
		notice("%zu of the cgroup's processes are outside this PID namespace, and are not "
		       "shown",
		       hidden);
}

static int write_report(struct run *r, struct capture *capture, const struct watched *process,
			struct error *error)
{
	CLEANUP(found_files_deinit) struct found_files found = {};
	CLEANUP(report_deinit) struct report report = {};
	int saving = 0;

	found_files_from_cache(&found, r->source.table.cache, capture, process);
	/* Unpacking its DWARF takes longer than all the rest. */
	found.files.libc_by_symbols = !r->options->output.verbose && !r->options->save_directory;
	analyse_crash(&capture->snapshot, &found.files, &report);
	if (r->options->save_directory)
		saving = crash_file_save(r->options->save_directory, &report, error);
	if (r->reported++ && !r->output.json)
		page_end_line(&r->output.page);
	output_crash(&r->output, &report);
	return output_flush(&r->output, 0, error) ?: saving;
}

/* What the capture came to is in *captured. The result is that of writing its report. */
static int try_process(struct run *r, struct target_process which, int *captured,
		       struct error *error)
{
	struct watched *process = processes_add(&r->source.table, which.pid, 0);
	struct capture *capture = capture_create();
	struct process_status status;
	int result = 0;

	*captured = target_process_read_status(which, &status)
			    ?: live_capture(&r->source, &status, capture, process);
	if (!*captured)
		result = write_report(r, capture, process, error);
	processes_end(&r->source.table, which.pid, 0);
	capture_destroy(capture);
	file_cache_sweep(r->source.table.cache);
	return result;
}

static void explain_unreadable(pid_t pid, int result, struct error *error)
{
	if (result == -ESRCH) {
		error_set(error, ESRCH, "pid %d exited before its stacks could be read", pid);
		error_hint(error, "to see why a process ends, watch it: faulttrace -p PID");
	} else if (result == -EACCES || result == -EPERM) {
		error_set(error, EACCES, "no permission to read the memory of pid %d", pid);
		error_hint(error, "run it as root (sudo faulttrace ...), or add CAP_SYS_PTRACE and "
				  "CAP_DAC_OVERRIDE");
	} else {
		error_set_errno(error, -result, "cannot read the stacks of pid %d", pid);
	}
}

static int report_process(struct run *r, struct target_process which, struct error *error)
{
	int captured = -EAGAIN, result = 0;

	for (int attempt = 0; attempt < MAX_ATTEMPTS && captured == -EAGAIN; attempt++)
		result = try_process(r, which, &captured, error);
	/* A cgroup's processes come and go. */
	if (!captured || (captured == -ESRCH && !r->target.processes.count))
		return result;
	explain_unreadable(which.pid, captured, error);
	if (r->processes.count == 1)
		return captured;
	warning_print(error);
	r->unreadable++;
	return 0;
}

int stacks_run(const struct stacks_options *options, struct error *error)
{
	CLEANUP(run_deinit) struct run r = { options };
	int result = target_init(&r.target, &options->target, error);

	/* Nothing is created or truncated until we know that we can look at all. */
	result = result ?: inspector_create(&r.source.inspector, error);
	if (!result && options->save_directory)
		result = crash_directory_prepare(options->save_directory, error);
	result = result ?: output_open(&r.output, &options->output, error);
	if (result)
		return result;
	file_raise_limit();
	vec_for_each(directory, &options->debug_directories)
		vec_push(&r.search.directories, *directory);
	r.source.table.cache = file_cache_create_detached(&r.search);
	list_processes(&r);
	vec_for_each(process, &r.processes)
		result = result ?: report_process(&r, *process, error);
	if (!result && r.unreadable)
		return error_set(error, EIO, "%zu of %zu processes could not be read", r.unreadable,
				 r.processes.count);
	if (!result && !r.reported)
		notice("%s has no processes", r.target.description.data);
	return result;
}
