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
#include "model/signals.h"

/* Starting, and analysing without files, parse nothing that could take long. */
#define SHORT_TASK_TIMEOUT_NS (20 * NS_PER_SECOND)
/* An answer is the snapshot that was sent, and a report. */
#define MAX_REPORT_SIZE (32 << 20)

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

int worker_analyse(struct worker *worker, const struct worker_options *options,
		   const struct crash_job *job, bool with_files, struct strbuf *answer,
		   struct error *error)
{
	uint64_t timeout = with_files ? options->timeout : SHORT_TASK_TIMEOUT_NS, deadline;
	int result = worker->pid ? 0 : start_and_greet(worker, options, error);
	AUTO_STRBUF request = {};
	AUTO_VEC int_vec fds = {};

	if (result)
		return result;
	deadline = monotonic_ns() + timeout;
	crash_job_encode(job, with_files, &request, &fds);
	result = channel_send(worker->socket, &request, &fds, deadline)
			 ?: channel_receive(worker->socket, request.size + MAX_REPORT_SIZE, answer,
					    NULL, deadline);
	return result ? explain(worker, result, timeout, error) : 0;
}
