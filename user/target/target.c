#include "target/target.h"

#include <errno.h>

#include "base/text.h"

static void describe(struct target *target, const char *kind, const char *name)
{
	strbuf_printf(&target->description, "%s%s%s", target->description.size ? ", " : "", kind,
		      name);
}

static int add_pid(struct target *target, pid_t id, struct error *error)
{
	struct process_status status;
	int result = process_find(id, &status, error);
	AUTO_FREE char *name = NULL;

	if (result)
		return result;
	if (status.pid == getpid()) {
		error_set(error, EINVAL, "pid %d is faulttrace itself", id);
		error_hint(error, "give the pid of the process to watch");
		return -EINVAL;
	}
	vec_push(&target->processes, { status.pid, status.start_ticks });
	name = must_printf("%d (%s)", status.pid, status.comm);
	describe(target, "pid ", name);
	return 0;
}

int target_init(struct target *target, const struct target_options *options, struct error *error)
{
	int result = proc_check_mounted(error);

	*target = (struct target){ .command.channel = -1 };
	for (size_t i = 0; !result && i < options->pids.count; i++)
		result = add_pid(target, options->pids.items[i], error);
	for (size_t i = 0; !result && i < options->cgroups.count; i++) {
		struct cgroup cgroup;

		result = cgroup_open(&cgroup, options->cgroups.items[i], error);
		if (!result)
			vec_push(&target->cgroups, cgroup);
		describe(target, "cgroup ", options->cgroups.items[i]);
		target->scope = FT_SCOPE_CGROUPS;
	}
	if (options->all) {
		describe(target, "",
			 proc_sees_whole_host() ? "the whole host" : "this PID namespace");
		if (!proc_sees_whole_host())
			notice("processes outside this PID namespace are not seen; for the whole "
			       "host, "
			       "run the container with --pid=host (hostPID in Kubernetes)");
		target->scope = FT_SCOPE_HOST;
	}
	if (!result && options->command.argv) {
		describe(target, "", options->command.argv[0]);
		result = command_prepare(&target->command, &options->command, error);
	}
	strbuf_string(&target->description);
	return result;
}

void target_deinit(struct target *target)
{
	vec_for_each(cgroup, &target->cgroups)
		cgroup_close(cgroup);
	vec_free(&target->cgroups);
	vec_free(&target->processes);
	command_deinit(&target->command);
	strbuf_deinit(&target->description);
}

int target_process_read_status(struct target_process process, struct process_status *status)
{
	int result = process_read_status(process.pid, status);

	if (!result && process.start_ticks && status->start_ticks != process.start_ticks)
		return -ESRCH;
	return result;
}

struct target_process target_process_of(const struct target *target, pid_t pid)
{
	vec_for_each(process, &target->processes)
		if (process->pid == pid)
			return *process;
	return (struct target_process){ pid };
}

struct enrolment {
	struct tracer *tracer;
	int_vec *added;
	pid_t command;
	int failure;
	size_t unreadable;
	int_vec own_children; /* the others are no target, as the kernel side too leaves them out */
};

static void enrol(struct enrolment *e, struct target_process process)
{
	struct process_status status;
	int result = target_process_read_status(process, &status);

	if (result && result != -ESRCH)
		e->failure = result;
	if (result || status.kernel_thread || status.dead || status.pid == getpid())
		return;
	vec_for_each(child, &e->own_children)
		if (*child == status.pid && *child != e->command)
			return;
	result = tracer_add_process(e->tracer, status.pid);
	if (result) {
		e->failure = result == -EEXIST ? e->failure : result;
		return;
	}
	/* If it has begun to exit, our hook may be behind it, and nothing would remove it. */
	if (!process_live_thread(status.pid))
		return tracer_remove_process(e->tracer, status.pid);
	vec_push(e->added, status.pid);
	e->unreadable += status.pid != e->command && process_is_closed_to_us(status.pid);
}

/*
 * A process that is enrolled has its new children added by the kernel side, but not its old ones.
 * /proc can skip a child while another exits, so a list is read until it has nothing new.
 */
static void enrol_descendants(struct enrolment *e)
{
	for (size_t i = 0; i < e->added->count;) {
		size_t before = e->added->count;
		AUTO_VEC int_vec children = {};

		process_list_children(e->added->items[i], &children);
		vec_for_each(child, &children)
			enrol(e, (struct target_process){ *child });
		i += e->added->count == before;
	}
}

int target_enrol(const struct target *target, struct tracer *tracer, int_vec *added,
		 struct error *error)
{
	struct enrolment e = { tracer, added, target->command.pid };
	AUTO_VEC int_vec pids = {};
	size_t hidden = 0;

	vec_for_each(cgroup, &target->cgroups) {
		e.failure = e.failure ?: tracer_add_cgroup(tracer, cgroup->id);
		cgroup_list_processes(cgroup, &pids);
	}
	if (target->scope == FT_SCOPE_HOST)
		process_list_all(&pids);
	if (target->scope != FT_SCOPE_DESCENDANTS)
		process_list_children(getpid(), &e.own_children);
	if (target->command.pid)
		vec_push(&pids, target->command.pid);
	vec_for_each(pid, &pids) {
		hidden += !*pid;
		enrol(&e, (struct target_process){ *pid });
	}
	vec_for_each(process, &target->processes)
		enrol(&e, *process);
	vec_free(&e.own_children);
	if (target->processes.count)
		enrol_descendants(&e);
	if (hidden)
		notice("%zu of the cgroup's processes are outside this PID namespace, and are not "
		       "watched",
		       hidden);
	if (e.unreadable)
		notice("no permission to see the files of %zu of the processes, so their probes "
		       "are not armed "
		       "and their frames may lack names; it takes CAP_SYS_PTRACE",
		       e.unreadable);
	if (!e.failure)
		return 0;
	error_set_errno(error, -e.failure, "cannot watch %s", target->description.data);
	if (e.failure != -EMFILE)
		error_hint(error, "the limits are %d processes and 1024 cgroups", FT_MAX_PROCESSES);
	return e.failure;
}

bool target_is_gone(const struct target *target, const struct tracer *tracer)
{
	AUTO_VEC int_vec pids = {};
	struct ft_process process;

	vec_for_each(cgroup, &target->cgroups)
		if (cgroup_exists(cgroup))
			return false;
	if (!target->processes.count)
		return target->cgroups.count;
	tracer_list_processes(tracer, &pids);
	vec_for_each(pid, &pids)
		if (tracer_get_process(tracer, *pid, &process) && !process.exits)
			return false;
	return true;
}
