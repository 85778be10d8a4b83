#include "stat/groups.h"

#include <errno.h>
#include <stdio.h>

#include "base/map.h"
#include "base/text.h"
#include "proc/process.h"

#define MAX_ATTEMPTS 8

static struct counted_group *add_group(counted_group_vec *groups, const counter_event_vec *events,
				       char *title)
{
	struct counted_group *group = vec_add(groups);

	group->title = title;
	group->counters.events = events;
	group->reported = must_calloc(events->count, sizeof(*group->reported));
	return group;
}

static void explain_cgroup(const struct cgroup *cgroup, struct error *error)
{
	AUTO_FREE char *mount = cgroup_find_mount();

	if (!cgroup_exists(cgroup) || !mount)
		return error_hint(error, "it has been removed");
	error_hint(error,
		   "it lacks the perf_event controller, which needs CONFIG_CGROUP_PERF=y and "
		   "must not be mounted as cgroup v1");
	error_hint(error,
		   "the kernel adds that only once another is enabled, as by: "
		   "echo +pids > %s/cgroup.subtree_control",
		   mount);
}

static int cannot_count(const struct counted_group *group, int result, size_t places,
			const char *place, struct error *error)
{
	size_t events = 0;

	vec_for_each(event, group->counters.events)
		events += event->supported;
	error_set_errno(error, -result, "cannot count %s", group->title);
	if (result == -EMFILE || result == -ENFILE)
		error_hint(error,
			   "it takes a descriptor for each of %zu event%s on each of %zu %s%s",
			   events, plural(events), places, place,
			   group->cgroup ? ", in each cgroup" : "");
	else if (group->cgroup && (result == -ENOENT || result == -EINVAL || result == -EBADF))
		explain_cgroup(group->cgroup, error);
	perf_event_hint(error, result);
	return result;
}

static void list_family_threads(pid_t pid, int_vec *threads)
{
	AUTO_VEC int_vec family = {};

	vec_push(&family, pid);
	for (size_t i = 0; i < family.count; i++) {
		if (family.items[i] == getpid())
			continue;
		process_list_threads(family.items[i], threads);
		process_list_children(family.items[i], &family);
	}
}

/* *settled says whether no thread was started meanwhile. */
static int count_family(struct counted_group *group, bool *settled, struct error *error)
{
	AUTO_VEC int_vec threads = {};
	AUTO_MAP seen = {};

	list_family_threads(group->pid, &threads);
	vec_for_each(tid, &threads) {
		int result = map_get(&seen, KEY(*tid))
				     ? 0
				     : counters_add_thread(&group->counters, *tid, false);

		if (result && result != -ESRCH)
			return cannot_count(group, result, threads.count, "threads", error);
		map_put(&seen, KEY(*tid), group);
	}
	threads.count = 0;
	list_family_threads(group->pid, &threads);
	*settled = true;
	vec_for_each(tid, &threads)
		*settled &= map_get(&seen, KEY(*tid)) != NULL;
	return 0;
}

/* A thread that starts meanwhile may or may not have inherited counters, so we begin again. */
static int count_process(struct counted_group *group, struct error *error)
{
	bool settled = false;
	int result = 0;

	for (int attempt = 0; attempt < MAX_ATTEMPTS && !settled && !result; attempt++) {
		counters_close(&group->counters);
		result = count_family(group, &settled, error);
	}
	if (!result && !settled)
		notice("%s kept starting threads while its counters were set up; those may be "
		       "missed",
		       group->title);
	return result;
}

static int open_processes(counted_group_vec *groups, const struct target *target,
			  const counter_event_vec *events, struct error *error)
{
	AUTO_MAP seen = {};

	vec_for_each(process, &target->processes) {
		struct process_status status;
		struct counted_group *group;
		int result;

		if (map_get(&seen, KEY(process->pid)))
			continue;
		map_put(&seen, KEY(process->pid), process);
		result = process_find(process->pid, &status, error);
		if (result)
			return result;
		group = add_group(groups, events,
				  must_printf("pid %d (%s)", process->pid, status.comm));
		group->pid = process->pid;
		comm_copy(group->comm, status.comm);
		result = count_process(group, error);
		if (result)
			return result;
	}
	return 0;
}

static int open_command(counted_group_vec *groups, const struct target *target,
			const counter_event_vec *events, struct error *error)
{
	struct counted_group *group =
		add_group(groups, events, must_strdup(target->description.data));
	int result = counters_add_thread(&group->counters, target->command.pid, true);

	group->pid = target->command.pid;
	snprintf(group->comm, sizeof(group->comm), "%s", base_name(target->command.path));
	return result ? cannot_count(group, result, 1, "threads", error) : 0;
}

static int count_on_cpus(struct counted_group *group, const int_vec *cpus, struct error *error)
{
	vec_for_each(cpu, cpus) {
		int result = counters_add_cpu(&group->counters, *cpu,
					      group->cgroup ? group->cgroup->fd : -1);

		/* With ENODEV, it has just gone offline. */
		if (result && result != -ENODEV)
			return cannot_count(group, result, cpus->count, "CPUs", error);
	}
	return 0;
}

int counted_groups_open(counted_group_vec *groups, const struct target *target,
			const counter_event_vec *events, struct error *error)
{
	if (target->command.pid)
		return open_command(groups, target, events, error);
	if (target->processes.count)
		return open_processes(groups, target, events, error);
	if (target->scope == FT_SCOPE_HOST)
		add_group(groups, events, must_strdup(target->description.data));
	vec_for_each(cgroup, &target->cgroups)
		add_group(groups, events, must_printf("cgroup %s", cgroup->path))->cgroup = cgroup;
	return 0;
}

int counted_groups_add_cpus(counted_group_vec *groups, const int_vec *cpus, struct error *error)
{
	int result = 0;

	vec_for_each(group, groups)
		if (!group->pid && !group->ended)
			result = result ?: count_on_cpus(group, cpus, error);
	return result;
}

void counted_groups_close(counted_group_vec *groups)
{
	vec_for_each(group, groups) {
		counters_close(&group->counters);
		free(group->reported);
		free(group->title);
	}
	vec_free(groups);
}
