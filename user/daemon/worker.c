#include "daemon/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/channel.h"
#include "daemon/debug_fetcher.h"
#include "model/signals.h"

/* Starting, and analysing without files, parse nothing that could take long. */
#define SHORT_TASK_TIMEOUT_NS (20 * NS_PER_SECOND)
/* An answer is the snapshot that was sent, and a report. */
#define MAX_REPORT_SIZE (32 << 20)
#define MAX_QUESTIONS 65536

static int spawn(struct worker *worker, int socket, char *const *argv)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	int code;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, socket, WORKER_SOCKET);
	for (int fd = STDIN_FILENO; fd <= (SANITIZED ? STDOUT_FILENO : STDERR_FILENO); fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
	posix_spawn_file_actions_addclosefrom_np(&actions, WORKER_SOCKET + 1);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
	/* This very program, even if an upgrade has put another in its place. */
	code = posix_spawn(&worker->pid, "/proc/self/exe", &actions, &attributes, argv,
			   (char *[]){ NULL });
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return code;
}

static int start(struct worker *worker, const struct worker_options *options)
{
	AUTO_VEC string_vec argv = {};
	AUTO_ARENA arena = {};
	int ends[2], code;

	vec_push(&argv, "faulttraced");
	vec_push(&argv, WORKER_FLAG);
	vec_push(&argv, arena_printf(&arena, "%u", options->uid));
	vec_push(&argv, arena_printf(&arena, "%u", options->gid));
	vec_push(&argv, arena_printf(&arena, "%" PRIu64, options->memory));
	vec_push(&argv, options->debuginfod_urls.count ? "1" : "0");
	vec_for_each(directory, &options->debug_directories)
		vec_push(&argv, *directory);
	vec_push(&argv, NULL);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return errno;
	code = spawn(worker, ends[1], (char *const *)argv.items);
	close(ends[1]);
	worker->socket = ends[0];
	if (code) {
		close(ends[0]);
		worker->pid = 0;
	}
	return code;
}

int worker_stop(struct worker *worker)
{
	int status = 0;

	if (!worker->pid)
		return 0;
	kill(worker->pid, SIGKILL);
	close(worker->socket);
	waitpid(worker->pid, &status, 0);
	worker->pid = 0;
	return status;
}

static int explain(struct worker *worker, int result, uint64_t timeout, struct error *error)
{
	int status = worker_stop(worker);
	AUTO_STRBUF limit = {};

	text_duration(&limit, timeout);
	if (result == -ETIMEDOUT)
		return error_set(error, ETIMEDOUT, "the worker took more than its %s",
				 strbuf_string(&limit));
	if (result == -EMSGSIZE)
		return error_set(error, EMSGSIZE, "the worker's report was larger than %d MiB",
				 MAX_REPORT_SIZE >> 20);
	if (result != -EPIPE)
		return error_set_errno(error, -result, "the worker could not be talked to");
	if (WIFEXITED(status) || WTERMSIG(status) == SIGABRT)
		return error_set(error, EPIPE, "the worker gave up, likely at its memory limit");
	return error_set(error, EPIPE, "the worker died of %s", signal_name(WTERMSIG(status)).text);
}

/* Its first message is empty, or says why it could not confine itself. */
static int start_and_greet(struct worker *worker, const struct worker_options *options,
			   struct error *error)
{
	AUTO_STRBUF greeting = {};
	int result = start(worker, options);

	if (result)
		return error_set_errno(error, result, "the worker could not be started");
	result = channel_receive(worker->socket, sizeof(error->message), &greeting, NULL,
				 monotonic_ns() + SHORT_TASK_TIMEOUT_NS);
	if (result)
		return explain(worker, result, SHORT_TASK_TIMEOUT_NS, error);
	if (!greeting.size)
		return 0;
	worker_stop(worker);
	return error_set(error, EPERM, "the worker %s", strbuf_string(&greeting));
}

/* One try at a job. */
struct attempt {
	bool with_files, with_downloads;
	uint64_t deadline;
	size_t questions;
	struct strbuf downloads; /* the build ids that it was given files for, each with its NUL */
};

static int give_file(struct worker *worker, const char *build_id, struct attempt *attempt)
{
	uint64_t start = monotonic_ns();
	AUTO_CLOSE int fd =
		attempt->with_downloads ? debug_fetcher_open(worker->fetcher, build_id) : -EIO;
	int result = MIN(fd, 0);

	/* A slow server is not the worker's fault. */
	attempt->deadline += monotonic_ns() - start;
	if (fd >= 0)
		strbuf_put(&attempt->downloads, build_id, strlen(build_id) + 1);
	return channel_send(worker->socket,
			    &(struct strbuf){ .data = (char *)&result, .size = sizeof(result) },
			    &(int_vec){ .items = &fd, .count = fd >= 0 }, attempt->deadline);
}

/* Serves the worker's questions until it answers. */
static int await_answer(struct worker *worker, size_t limit, struct attempt *attempt,
			struct strbuf *message)
{
	for (;;) {
		int result =
			channel_receive(worker->socket, limit, message, NULL, attempt->deadline);
		char kind;

		if (result || !message->size)
			return result ?: -EBADMSG;
		kind = message->data[--message->size];
		if (kind == WORKER_ANSWER)
			return 0;
		if (++attempt->questions > MAX_QUESTIONS)
			result = -EBADMSG;
		else if (kind == WORKER_WANTS_FILE)
			result = give_file(worker, strbuf_string(message), attempt);
		else if (attempt->with_downloads)
			debug_fetcher_reject(worker->fetcher, strbuf_string(message));
		if (result)
			return result;
	}
}

static int try_job(struct worker *worker, const struct worker_options *options,
		   const struct crash_job *job, struct attempt *attempt, struct strbuf *answer,
		   struct error *error)
{
	uint64_t timeout = attempt->with_files ? options->timeout : SHORT_TASK_TIMEOUT_NS;
	int result = worker->pid ? 0 : start_and_greet(worker, options, error);
	AUTO_STRBUF request = {};
	AUTO_VEC int_vec fds = {};

	if (result)
		return result;
	attempt->deadline = monotonic_ns() + timeout;
	crash_job_encode(job, attempt->with_files, &request, &fds);
	result = channel_send(worker->socket, &request, &fds, attempt->deadline)
			 ?: await_answer(worker, request.size + MAX_REPORT_SIZE, attempt, answer);
	return result ? explain(worker, result, timeout, error) : 0;
}

/* A download that defeats the worker must not cost a crash its frames and its signature. */
static int try_without_downloads(struct worker *worker, const struct worker_options *options,
				 const struct crash_job *job, const struct strbuf *downloads,
				 struct strbuf *answer, struct error *error)
{
	struct error failure = *error;
	int result = try_job(worker, options, job, &(struct attempt){ .with_files = true }, answer,
			     error);

	if (result)
		return result;
	for (size_t at = 0; at < downloads->size; at += strlen(downloads->data + at) + 1)
		debug_fetcher_reject(worker->fetcher, downloads->data + at);
	notice("%s, so crash %s was analysed without the files from debuginfod; see the limits "
	       "under [analysis]",
	       failure.message, job->snapshot.id);
	return 0;
}

int worker_analyse(struct worker *worker, const struct worker_options *options,
		   const struct crash_job *job, bool with_files, struct strbuf *answer,
		   struct error *error)
{
	struct attempt attempt = { .with_files = with_files,
				   .with_downloads = with_files && worker->fetcher };
	bool was_running;
	int result;

	/* It remembers which modules have no debug file, for as long as a loop keeps them in use.
	 */
	if (worker->fetcher && debug_fetcher_has_news(worker->fetcher))
		worker_stop(worker);
	was_running = worker->pid;
	result = try_job(worker, options, job, &attempt, answer, error);
	/* One that was running may have been short of memory already. The caller tries a new one.
	 */
	if (result && attempt.downloads.size && (!was_running || result == -ETIMEDOUT))
		result = try_without_downloads(worker, options, job, &attempt.downloads, answer,
					       error);
	strbuf_deinit(&attempt.downloads);
	return result;
}
