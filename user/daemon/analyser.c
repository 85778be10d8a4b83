#include "daemon/analyser.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "daemon/containers.h"
#include "daemon/debug_fetcher.h"
#include "daemon/idle_memory.h"
#include "daemon/job_queue.h"
#include "daemon/task.h"
#include "model/dates.h"
#include "model/excerpt.h"
#include "model/labels.h"
#include "proc/process.h"
#include "store/crash_codec.h"

#define TEARDOWN_WAIT_MS 200
#define WORKER_IDLE_NS (10 * NS_PER_SECOND)
#define STOP_NS (20 * NS_PER_SECOND)
/* A crash loop in a file that defeats the worker must not keep it from everyone else's. */
#define FAILURES_BEFORE_SKIPPING 2
#define SKIP_NS (600 * NS_PER_SECOND)
#define MAX_SUSPECTS 256

/* An executable whose last crashes the worker failed on. */
struct suspect {
	uint64_t key, failures, time, next_notice;
};

struct analyser {
	struct task task;
	struct store_writer *writer;
	struct metrics *metrics;
	struct containers *containers;
	struct strbuf boot;
	struct job_queue queue;
	struct config *config;
	bool keep_undumpable;
	uint64_t stop_deadline;

	/* Only the thread uses these. */
	struct config *worker_config;
	struct worker worker;
	VEC(struct suspect) suspects;
};

void analyser_configure(struct analyser *a, struct config *config)
{
	HOLD(&a->task.lock);

	containers_set_root(a->containers, config->node_root ?: "/");
	config_release(a->config);
	a->config = config_hold(config);
	debug_fetcher_configure(a->worker.fetcher, &config->worker);
	__atomic_store_n(&a->keep_undumpable, config->keep_undumpable, __ATOMIC_RELAXED);
}

/* Who died, and when, is taken from our own snapshot whatever the worker says. */
static void restore_identity(const struct snapshot *ours, struct snapshot *theirs)
{
	theirs->id = ours->id;
	theirs->host = ours->host;
	theirs->exe = ours->exe;
	theirs->cgroup = ours->cgroup;
	theirs->time = ours->time;
	theirs->pid = ours->pid;
}

static void submit_duplicates(struct analyser *a, const struct job *job,
			      const struct report *report, const struct container_names *names)
{
	CLEANUP(stored_crash_deinit) struct stored_crash copy = {};

	excerpt_duplicate(report, &copy);
	labels_from_code(report, &copy.meta);
	copy.report.meta = &copy.meta;
	vec_for_each(duplicate, &job->duplicates) {
		struct store_entry *entry;

		copy.snapshot.id = duplicate->id;
		copy.snapshot.time = copy.report.fault.time = duplicate->time;
		copy.snapshot.pid = copy.report.tid = duplicate->pid;
		copy.meta.count = duplicate->count;
		copy.meta.first = duplicate->first;
		metrics_add(a->metrics, METRIC_UNANALYSED, duplicate->count);
		entry = store_entry_create(&copy.report, a->boot.data);
		store_entry_set_container(entry, names);
		store_writer_submit(a->writer, entry, true);
	}
}

static void settle_unstored(struct analyser *a, const struct job *job)
{
	store_writer_settle(a->writer, job->crash->snapshot.id, 1, 0);
	vec_for_each(duplicate, &job->duplicates)
		store_writer_settle(a->writer, duplicate->id, duplicate->count, duplicate->first);
}

/*
 * containerd ends every pod by sending SIGKILL to its sandbox. If the runtime's record was gone
 * before we could read it, the sandbox is known by Kubernetes' own program for it.
 */
static bool is_end_of_pod(const struct report *report, const struct container_names *names)
{
	bool sandbox = names->runtime ? names->is_sandbox
				      : names->pod_uid && streq(report->snapshot->exe, "/pause");

	return sandbox && report->cause.kind == CAUSE_KILLED && report->fault.signal == SIGKILL;
}

/* An empty answer is a death that was no crash. False if the answer makes no sense. */
static bool submit_answer(struct analyser *a, const struct job *job, const struct strbuf *answer,
			  const char *problem, bool may_wait)
{
	CLEANUP(stored_crash_deinit) struct stored_crash crash = {};
	CLEANUP(stored_crash_deinit) struct stored_crash excerpt = {};
	const struct report *report = &crash.report;
	struct container_names names;
	struct store_entry *entry;
	AUTO_ARENA arena = {};

	if (!answer->size) {
		settle_unstored(a, job);
		return true;
	}
	if (!crash_decode(CRASH_FILE_VERSION, answer->data, answer->size, &crash.snapshot,
			  &crash.report))
		return false;
	restore_identity(&job->crash->snapshot, &crash.snapshot);
	names = containers_find(a->containers, job->crash->snapshot.cgroup, &arena);
	if (is_end_of_pod(report, &names)) {
		settle_unstored(a, job);
		return true;
	}
	if (job->crash->note)
		vec_push(&crash.report.notes, job->crash->note);
	if (problem) {
		metrics_add(a->metrics, METRIC_UNANALYSED, 1);
		vec_push(&crash.report.notes,
			 arena_printf(&crash.report.arena, "it was recorded without names, as %s",
				      problem));
	}
	if (!job->crash->dumpable && !__atomic_load_n(&a->keep_undumpable, __ATOMIC_RELAXED)) {
		excerpt_undumpable(report, &excerpt);
		report = &excerpt.report;
	}
	entry = store_entry_create(report, a->boot.data);
	store_entry_set_container(entry, &names);
	crash_encode(report, &entry->sample);
	store_writer_submit(a->writer, entry, may_wait);
	if (job->duplicates.count)
		submit_duplicates(a, job, report, &names);
	return true;
}

static void submit_without_files(struct analyser *a, const struct job *job, const char *problem,
				 bool may_wait)
{
	AUTO_STRBUF answer = {};

	crash_job_analyse_blindly(job->crash, &answer);
	if (submit_answer(a, job, &answer, problem, may_wait))
		return;
	metrics_add(a->metrics, METRIC_DROPPED, 1);
	settle_unstored(a, job);
}

/* problem is NULL to give the worker the files, or else the reason not to. */
static int ask_worker(struct analyser *a, const struct job *job, const char *problem,
		      struct error *error)
{
	AUTO_STRBUF answer = {};
	int result = worker_analyse(&a->worker, &a->worker_config->worker, job->crash, !problem,
				    &answer, error);

	if (!result && !submit_answer(a, job, &answer, problem, true)) {
		worker_stop(&a->worker);
		result = error_set(error, EBADMSG, "the worker's answer made no sense");
	}
	metrics_add(a->metrics, METRIC_WORKER_FAILURES, result != 0);
	return result;
}

static struct suspect *suspect_for(struct analyser *a, const struct snapshot *snapshot)
{
	uint64_t key = HASH_SEED;

	if (snapshot->exe_file)
		key = hash_bytes(key, KEY(snapshot->files.items[snapshot->exe_file - 1].id));
	vec_for_each(suspect, &a->suspects)
		if (suspect->key == key)
			return suspect;
	if (a->suspects.count == MAX_SUSPECTS)
		vec_erase(&a->suspects, 0, 1);
	vec_push(&a->suspects, { key });
	return vec_last(&a->suspects);
}

static int analyse_with_files(struct analyser *a, const struct job *job, struct error *error)
{
	const struct snapshot *snapshot = &job->crash->snapshot;
	struct suspect *suspect = suspect_for(a, snapshot);
	bool was_running = a->worker.pid, blamed;
	int result;

	if (suspect->failures >= FAILURES_BEFORE_SKIPPING &&
	    monotonic_ns() - suspect->time < SKIP_NS)
		return error_set(error, EAGAIN, "the worker keeps failing on this program");
	result = ask_worker(a, job, NULL, error);
	/* The worker may have died earlier, or have filled its memory with cached files. */
	if (result && result != -ETIMEDOUT && was_running)
		result = ask_worker(a, job, NULL, error);
	/* That we could not start it, or talk to it, is not the program's fault. */
	blamed = result == -EPIPE || result == -ETIMEDOUT || result == -EBADMSG ||
		 result == -EMSGSIZE;
	suspect->failures = result ? suspect->failures + blamed : 0;
	suspect->time = monotonic_ns();
	if (result && suspect->time >= suspect->next_notice) {
		suspect->next_notice = suspect->time + NS_PER_MINUTE;
		notice("%s, so crash %s of %s has no names%s", error->message, snapshot->id,
		       snapshot->exe ?: snapshot->comm,
		       blamed ? "; see the limits under [analysis]" : "");
	}
	return result;
}

static void analyse(struct analyser *a, const struct job *job)
{
	uint64_t stop_deadline = __atomic_load_n(&a->stop_deadline, __ATOMIC_RELAXED);
	struct error first, second;

	if (stop_deadline && monotonic_ns() > stop_deadline)
		submit_without_files(a, job, "the daemon was stopping", true);
	else if (analyse_with_files(a, job, &first) && ask_worker(a, job, first.message, &second))
		submit_without_files(a, job, first.message, true);
}

/* The job's crash is NULL if none came by the deadline. False once there will be no more. */
static bool take_job(struct analyser *a, struct job *job, bool *alone, uint64_t deadline)
{
	HOLD(&a->task.lock);

	while (!a->queue.jobs.count && !a->task.stopping && task_wait(&a->task, deadline))
		continue;
	*job = job_queue_take(&a->queue);
	*alone = !a->queue.jobs.count;
	return job->crash || !a->task.stopping;
}

/* After a reload the worker starts anew, with the new limits. */
static void follow_config(struct analyser *a)
{
	struct config *old = a->worker_config;

	pthread_mutex_lock(&a->task.lock);
	a->worker_config = config_hold(a->config);
	pthread_mutex_unlock(&a->task.lock);
	if (a->worker_config != old) {
		worker_stop(&a->worker);
		a->suspects.count = 0;
	}
	config_release(old);
}

static void *run(void *context)
{
	struct analyser *a = context;
	uint64_t deadline = monotonic_ns() + WORKER_IDLE_NS; /* by when the start is over */
	struct job job;
	bool alone;

	while (take_job(a, &job, &alone, deadline)) {
		if (job.crash) {
			/* Lets the process end first, so that we do not delay its restart. */
			if (alone)
				process_has_ended((pid_t)job.crash->snapshot.pid, TEARDOWN_WAIT_MS);
			follow_config(a);
			analyse(a, &job);
		} else {
			worker_stop(&a->worker);
			idle_memory_release();
		}
		deadline = job.crash ? monotonic_ns() + WORKER_IDLE_NS : FOREVER;
		job_deinit(&job);
	}
	worker_stop(&a->worker);
	return NULL;
}

static bool enqueue(struct analyser *a, struct crash_job *crash)
{
	HOLD(&a->task.lock);

	task_notify(&a->task);
	return job_queue_add(&a->queue, crash, a->config->queue_size);
}

void analyser_submit(void *analyser, struct crash_job *crash)
{
	struct analyser *a = analyser;

	if (a->config->host)
		crash->snapshot.host = arena_strdup(&crash->snapshot.arena, a->config->host);
	if (enqueue(a, crash))
		return;
	submit_without_files(a, &(struct job){ .crash = crash }, "too many crashes were waiting",
			     false);
	crash_job_destroy(crash);
}

int analyser_start(struct store_writer *writer, struct metrics *metrics, struct analyser **analyser,
		   struct error *error)
{
	struct analyser *a = *analyser = must_calloc(1, sizeof(*a));
	int result;

	a->writer = writer;
	a->metrics = metrics;
	if (file_read(&a->boot, 128, "/proc/sys/kernel/random/boot_id"))
		strbuf_deinit(&a->boot);
	else
		*strchrnul(strbuf_string(&a->boot), '\n') = '\0';
	result = debug_fetcher_start(&a->worker.fetcher, error);
	result = result ?: containers_start(&a->containers, error);
	return result ?: task_start(&a->task, "analyser", run, a, error);
}

void analyser_stop(struct analyser *a)
{
	if (!a)
		return;
	__atomic_store_n(&a->stop_deadline, monotonic_ns() + STOP_NS, __ATOMIC_RELAXED);
	debug_fetcher_stop(a->worker.fetcher);
	task_stop(&a->task, FOREVER);
	debug_fetcher_destroy(a->worker.fetcher);
	containers_stop(a->containers);
	config_release(a->config);
	config_release(a->worker_config);
	vec_free(&a->suspects);
	strbuf_deinit(&a->boot);
	free(a);
}
