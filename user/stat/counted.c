#include "stat/counted.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "base/map.h"
#include "base/text.h"
#include "proc/process.h"

#define MAX_ATTEMPTS 8

static struct subject *add_subject(subject_vec *subjects, struct counters counters, char *title)
{
	struct subject *subject = vec_add(subjects);

	subject->title = title;
	subject->counters = counters;
	subject->reported = must_calloc(counters.events->count, sizeof(*subject->reported));
	return subject;
}

static size_t count_supported(const struct counters *counters)
{
	size_t count = 0;

	for (size_t i = 0; i < counters->events->count; i++)
		count += counters->supported[i];
	return count;
}

static void explain_cgroup(const struct cgroup *cgroup, struct error *error)
{
	char mount[PATH_MAX];

	if (!cgroup_exists(cgroup) || !cgroup_find_mount(mount, sizeof(mount)))
		return error_hint(error, "it has been removed");
	error_hint(error,
		   "it lacks the perf_event controller, which needs CONFIG_CGROUP_PERF=y and "
		   "must not be mounted as cgroup v1");
	error_hint(error,
		   "the kernel adds that only once another is enabled, as by: "
		   "echo +pids > %s/cgroup.subtree_control",
		   mount);
}

static int cannot_count(const struct subject *subject, int result, size_t places, const char *place,
			struct error *error)
{
	size_t events = count_supported(&subject->counters);

	error_set_errno(error, -result, "cannot count %s", subject->title);
	if (result == -EMFILE || result == -ENFILE)
		error_hint(error,
			   "it takes a descriptor for each of %zu event%s on each of %zu %s%s",
			   events, plural(events), places, place,
			   subject->cgroup ? ", in each cgroup" : "");
	else if (subject->cgroup && (result == -ENOENT || result == -EINVAL || result == -EBADF))
		explain_cgroup(subject->cgroup, error);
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
static int count_family(struct subject *subject, bool *settled, struct error *error)
{
	AUTO_VEC int_vec threads = {};
	AUTO_MAP seen = {};

	list_family_threads(subject->pid, &threads);
	vec_for_each(tid, &threads) {
		int result = map_get(&seen, KEY(*tid))
				     ? 0
				     : counters_add_thread(&subject->counters, *tid, false);

		if (result && result != -ESRCH)
			return cannot_count(subject, result, threads.count, "threads", error);
		map_put(&seen, KEY(*tid), subject);
	}
	threads.count = 0;
	list_family_threads(subject->pid, &threads);
	*settled = true;
	vec_for_each(tid, &threads)
		*settled &= map_get(&seen, KEY(*tid)) != NULL;
	return 0;
}

/* A thread that starts meanwhile may or may not have inherited counters, so we begin again. */
static int count_process(struct subject *subject, struct error *error)
{
	bool settled = false;
	int result = 0;

	for (int attempt = 0; attempt < MAX_ATTEMPTS && !settled && !result; attempt++) {
		counters_close(&subject->counters);
		result = count_family(subject, &settled, error);
	}
	if (!result && !settled)
		notice("%s kept starting threads while its counters were set up; those may be "
		       "missed",
		       subject->title);
	return result;
}

static int open_processes(subject_vec *subjects, const struct target *target,
			  struct counters counters, struct error *error)
{
	AUTO_MAP seen = {};

	vec_for_each(process, &target->processes) {
		struct process_status status;
		struct subject *subject;
		int result;

		if (map_get(&seen, KEY(process->pid)))
			continue;
		map_put(&seen, KEY(process->pid), process);
		result = process_find(process->pid, &status, error);
		if (result)
			return result;
		subject = add_subject(subjects, counters,
				      must_printf("pid %d (%s)", process->pid, status.comm));
		subject->pid = process->pid;
		comm_copy(subject->comm, status.comm);
		result = count_process(subject, error);
		if (result)
			return result;
	}
	return 0;
}

static int open_command(subject_vec *subjects, const struct target *target,
			struct counters counters, struct error *error)
{
	struct subject *subject =
		add_subject(subjects, counters, must_strdup(target->description.data));
	int result = counters_add_thread(&subject->counters, target->command.pid, true);

	subject->pid = target->command.pid;
	snprintf(subject->comm, sizeof(subject->comm), "%s", base_name(target->command.path));
	return result ? cannot_count(subject, result, 1, "threads", error) : 0;
}

static int count_on_cpus(struct subject *subject, const int_vec *cpus, struct error *error)
{
	vec_for_each(cpu, cpus) {
		int result = counters_add_cpu(&subject->counters, *cpu,
					      subject->cgroup ? subject->cgroup->fd : -1);

		if (result)
			return cannot_count(subject, result, cpus->count, "CPUs", error);
	}
	return 0;
}

int subjects_open(subject_vec *subjects, const struct target *target,
		  const counter_event_vec *events, const bool *supported, struct error *error)
{
	const struct counters counters = { events, supported };
	AUTO_VEC int_vec cpus = {};
	int result;

	if (target->command.pid)
		return open_command(subjects, target, counters, error);
	if (target->processes.count)
		return open_processes(subjects, target, counters, error);
	result = cpus_list_online(&cpus, error);
	if (!result && target->scope == FT_SCOPE_HOST)
		return count_on_cpus(
			add_subject(subjects, counters, must_strdup(target->description.data)),
			&cpus, error);
	for (size_t i = 0; !result && i < target->cgroups.count; i++) {
		const struct cgroup *cgroup = &target->cgroups.items[i];
		struct subject *subject =
			add_subject(subjects, counters, must_printf("cgroup %s", cgroup->path));

		subject->cgroup = cgroup;
		result = count_on_cpus(subject, &cpus, error);
	}
	return result;
}

void subjects_close(subject_vec *subjects)
{
	vec_for_each(subject, subjects) {
		counters_close(&subject->counters);
		free(subject->reported);
		free(subject->title);
	}
	vec_free(subjects);
}
