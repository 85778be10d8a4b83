#include "daemon/analyser.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "daemon/task.h"
#include "model/excerpt.h"
#include "model/labels.h"
#include "proc/process.h"
#include "store/crash_codec.h"

#define CROWDED_WEIGHT (8 << 20)
#define MAX_WEIGHT (48 << 20)
#define MAX_DUPLICATES 4096
#define ID_SIZE 24

#define TEARDOWN_WAIT_MS 200
#define WORKER_IDLE_NS (10 * NS_PER_SECOND)
#define STOP_NS (5 * NS_PER_SECOND)
/* A crash loop in a file that defeats the worker must not keep it from everyone else's. */
#define FAILURES_BEFORE_SHUNNING 2
#define SHUN_NS (600 * NS_PER_SECOND)
#define MAX_SUSPECTS 256

/* A death that is filed with another. Past MAX_DUPLICATES, the last stands for more than one. */
struct duplicate {
	char id[ID_SIZE];
	uint64_t time, first, count;
	uint32_t pid;
};

struct job {
	struct crash_job *crash;
	uint64_t fingerprint;
	size_t weight;
	VEC(struct duplicate) duplicates;
};

struct settings {
	struct arena arena;
	struct worker_options worker;
};

/* An executable whose last crashes the worker failed on. */
struct suspect {
	uint64_t key, failures, time;
};

struct analyser {
	struct task task;
	struct store_writer *writer;
	struct metrics *metrics;
	struct strbuf boot;
	VEC(struct job) queue;
	size_t weight;
	struct settings *next_settings;
	char *host; /* for the submitting thread */
	uint64_t hurry_from;

	/* The thread's own. */
	struct settings *settings;
	struct worker worker;
	VEC(struct suspect) suspects;
};

static void settings_destroy(struct settings *settings)
{
	if (!settings)
		return;
	vec_free(&settings->worker.debug_directories);
	arena_deinit(&settings->arena);
	free(settings);
}

void analyser_configure(struct analyser *a, const struct worker_options *options, const char *host)
{
	struct settings *settings = must_calloc(1, sizeof(*settings));
	HOLD(&a->task.lock);

	settings->worker = *options;
	settings->worker.debug_directories = (string_vec){};
	vec_for_each(directory, &options->debug_directories)
		vec_push(&settings->worker.debug_directories,
			 arena_strdup(&settings->arena, *directory));
	settings_destroy(a->next_settings);
	a->next_settings = settings;
	free(a->host);
	a->host = host ? must_strdup(host) : NULL;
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

static void file_duplicates(struct analyser *a, const struct job *job, const struct report *report)
{
	CLEANUP(stored_crash_deinit) struct stored_crash copy = {};

	excerpt_duplicate(report, &copy);
	labels_from_code(report, &copy.meta);
	copy.report.meta = &copy.meta;
	vec_for_each(duplicate, &job->duplicates) {
		copy.snapshot.id = duplicate->id;
		copy.snapshot.time = copy.report.fault.time = duplicate->time;
		copy.snapshot.pid = copy.report.tid = duplicate->pid;
		copy.meta.count = duplicate->count;
		copy.meta.first = duplicate->first;
		metrics_add(a->metrics, METRIC_UNANALYSED, duplicate->count);
		store_writer_submit(a->writer, store_entry_create(&copy.report, a->boot.data),
				    true);
	}
}

/* An empty answer is a death that was no crash. False if the answer makes no sense. */
static bool file_answer(struct analyser *a, const struct job *job, const struct strbuf *answer,
			const char *problem, bool may_wait)
{
	CLEANUP(stored_crash_deinit) struct stored_crash crash = {};
	struct store_entry *entry;

	if (!answer->size)
		return true;
	if (!crash_decode(CRASH_FILE_VERSION, answer->data, answer->size, &crash.snapshot,
			  &crash.report))
		return false;
	restore_identity(&job->crash->snapshot, &crash.snapshot);
	if (problem) {
		metrics_add(a->metrics, METRIC_UNANALYSED, 1);
		vec_push(&crash.report.notes,
			 arena_printf(&crash.report.arena, "it was recorded without names, as %s",
				      problem));
	}
	entry = store_entry_create(&crash.report, a->boot.data);
	crash_encode(&crash.report, &entry->sample);
	store_writer_submit(a->writer, entry, may_wait);
	if (job->duplicates.count)
		file_duplicates(a, job, &crash.report);
	return true;
}

static void file_blindly(struct analyser *a, const struct job *job, const char *problem,
			 bool may_wait)
{
	AUTO_STRBUF answer = {};

	crash_job_analyse_blindly(job->crash, &answer);
	if (!file_answer(a, job, &answer, problem, may_wait))
		metrics_add(a->metrics, METRIC_DROPPED, 1);
}

/* problem is NULL to give the worker the files, or else the reason not to. */
static int ask_worker(struct analyser *a, const struct job *job, const char *problem,
		      struct error *error)
{
	AUTO_STRBUF answer = {};
	int result = worker_analyse(&a->worker, &a->settings->worker, job->crash, !problem, &answer,
				    error);

	if (!result && !file_answer(a, job, &answer, problem, true)) {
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

	if (suspect->failures >= FAILURES_BEFORE_SHUNNING &&
	    monotonic_ns() - suspect->time < SHUN_NS)
		return error_set(error, EAGAIN, "the worker keeps failing on this program");
	result = ask_worker(a, job, NULL, error);
	/* It may have died before this, or of all that it had cached. */
	if (result && result != -ETIMEDOUT && was_running)
		result = ask_worker(a, job, NULL, error);
	/* That we could not start it, or talk to it, is not the program's fault. */
	blamed = result == -EPIPE || result == -ETIMEDOUT || result == -EBADMSG ||
		 result == -EMSGSIZE;
	suspect->failures = result ? suspect->failures + blamed : 0;
	suspect->time = monotonic_ns();
	if (result)
		notice("%s, so crash %s of %s has no names%s", error->message, snapshot->id,
		       snapshot->exe ?: snapshot->comm,
		       blamed ? "; see the limits under [analysis]" : "");
	return result;
}

static void analyse(struct analyser *a, const struct job *job)
{
	uint64_t hurry_from = __atomic_load_n(&a->hurry_from, __ATOMIC_RELAXED);
	struct error first, second;

	if (hurry_from && monotonic_ns() > hurry_from)
		file_blindly(a, job, "the daemon was stopping", true);
	else if (analyse_with_files(a, job, &first) && ask_worker(a, job, first.message, &second))
		file_blindly(a, job, first.message, true);
}

/* Leaves the job's crash NULL after a quiet while. False once there will be no more. */
static bool take_job(struct analyser *a, struct job *job, bool *alone, uint64_t deadline)
{
	HOLD(&a->task.lock);

	while (!a->queue.count && !a->task.stopping && task_wait(&a->task, deadline))
		continue;
	*job = a->queue.count ? a->queue.items[0] : (struct job){};
	if (a->queue.count)
		vec_erase(&a->queue, 0, 1);
	a->weight -= job->weight;
	*alone = !a->queue.count;
	return job->crash || !a->task.stopping;
}

static void adopt_settings(struct analyser *a)
{
	struct settings *next;

	pthread_mutex_lock(&a->task.lock);
	next = a->next_settings;
	a->next_settings = NULL;
	pthread_mutex_unlock(&a->task.lock);
	if (!next)
		return;
	worker_stop(&a->worker);
	settings_destroy(a->settings);
	a->settings = next;
	a->suspects.count = 0;
}

static void *run(void *context)
{
	struct analyser *a = context;
	uint64_t deadline = FOREVER;
	struct job job;
	bool alone;

	while (take_job(a, &job, &alone, deadline)) {
		if (job.crash) {
			/* Its restart should not wait for a CPU behind us. */
			if (alone)
				process_has_ended((pid_t)job.crash->snapshot.pid, TEARDOWN_WAIT_MS);
			adopt_settings(a);
			analyse(a, &job);
		} else {
			worker_stop(&a->worker);
			malloc_trim(0);
		}
		deadline = job.crash ? monotonic_ns() + WORKER_IDLE_NS : FOREVER;
		crash_job_destroy(job.crash);
		vec_free(&job.duplicates);
	}
	worker_stop(&a->worker);
	return NULL;
}

static void add_duplicate(struct analyser *a, struct job *job, const struct snapshot *snapshot)
{
	struct duplicate *duplicate;

	if (job->duplicates.count < MAX_DUPLICATES) {
		vec_push(&job->duplicates, { .first = snapshot->time });
		job->weight += sizeof(*duplicate);
		a->weight += sizeof(*duplicate);
	}
	duplicate = vec_last(&job->duplicates);
	snprintf(duplicate->id, sizeof(duplicate->id), "%s", snapshot->id);
	duplicate->time = snapshot->time;
	duplicate->pid = snapshot->pid;
	duplicate->count++;
}

/* False if there is no room for it. */
static bool enqueue(struct analyser *a, const struct job *job)
{
	HOLD(&a->task.lock);

	for (size_t i = a->weight > CROWDED_WEIGHT ? a->queue.count : 0; i--;) {
		if (a->queue.items[i].fingerprint == job->fingerprint) {
			add_duplicate(a, &a->queue.items[i], &job->crash->snapshot);
			crash_job_destroy(job->crash);
			return true;
		}
	}
	if (a->weight > MAX_WEIGHT)
		return false;
	a->weight += job->weight;
	vec_push(&a->queue, *job);
	task_notify(&a->task);
	return true;
}

void analyser_submit(void *analyser, struct crash_job *crash)
{
	struct job job = { crash, crash_job_fingerprint(crash), crash_job_weight(crash) };
	struct analyser *a = analyser;

	if (a->host)
		crash->snapshot.host = arena_strdup(&crash->snapshot.arena, a->host);
	if (enqueue(a, &job))
		return;
	file_blindly(a, &job, "too many crashes were waiting", false);
	crash_job_destroy(crash);
}

int analyser_start(struct store_writer *writer, struct metrics *metrics, struct analyser **analyser,
		   struct error *error)
{
	struct analyser *a = *analyser = must_calloc(1, sizeof(*a));

	a->writer = writer;
	a->metrics = metrics;
	if (file_read(&a->boot, FT_PAGE_SIZE, "/proc/sys/kernel/random/boot_id"))
		strbuf_deinit(&a->boot);
	else
		*strchrnul(strbuf_string(&a->boot), '\n') = '\0';
	return task_start(&a->task, "analyser", run, a, error);
}

void analyser_stop(struct analyser *a)
{
	if (!a)
		return;
	__atomic_store_n(&a->hurry_from, monotonic_ns() + STOP_NS, __ATOMIC_RELAXED);
	task_stop(&a->task, FOREVER);
	settings_destroy(a->settings);
	settings_destroy(a->next_settings);
	vec_free(&a->queue);
	vec_free(&a->suspects);
	strbuf_deinit(&a->boot);
	free(a->host);
	free(a);
}
