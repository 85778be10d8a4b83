#include "drun/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/file.h"

static int open_to_append(const char *path)
{
	return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0600);
}

int d_output_open(struct d_output *output, const char *path, struct error *error)
{
	int fd = path ? open_to_append(path) : STDOUT_FILENO;

	if (fd < 0) {
		int result = error_set_errno(error, errno, "cannot write to %s", path);

		error_hint(error, "give -o a file in a directory that exists and can be written");
		return result;
	}
	*output = (struct d_output){ .fd = fd, .first_fd = fd, .path = path };
	return 0;
}

void d_output_close(struct d_output *output)
{
	if (output->fd != output->first_fd)
		close(output->fd);
	if (output->path)
		close(output->first_fd);
	strbuf_deinit(&output->text);
}

int d_output_flush(struct d_output *output, struct error *error)
{
	int result = output->text.size
			     ? file_write_all(output->fd, output->text.data, output->text.size)
			     : 0;

	output->text.size = 0;
	if (!result)
		return 0;
	return error_set_errno(error, -result, "cannot write to %s",
			       output->fd != output->first_fd ? "the file of freopen()" :
								output->path ?: "standard output");
}

int d_output_reopen(struct d_output *output, const char *path, struct error *error)
{
	int result = d_output_flush(output, error),
	    fd = *path ? open_to_append(path) : output->first_fd;

	if (fd < 0) {
		notice("couldn't freopen() \"%s\": %s", path, strerror(errno));
		return result;
	}
	if (output->fd != output->first_fd)
		close(output->fd);
	output->fd = fd;
	return result;
}

int d_output_truncate(struct d_output *output, struct error *error)
{
	int result = d_output_flush(output, error);

	if (!ftruncate(output->fd, 0))
		lseek(output->fd, 0, SEEK_SET);
	else if (errno != EINVAL) /* a terminal or a pipe */
		notice("couldn't ftruncate(): %s", strerror(errno));
	return result;
}

int d_output_run(struct d_output *output, const char *command, struct error *error)
{
	char *argv[] = { "sh", "-c", (char *)command, NULL };
	int result = d_output_flush(output, error), failure;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	pid_t child;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawn_file_actions_init(&actions);
	/* Its output must not be mixed with JSON. */
	posix_spawn_file_actions_adddup2(&actions, output->is_json ? STDERR_FILENO : output->fd,
					 STDOUT_FILENO);
	failure = posix_spawn(&child, "/bin/sh", &actions, &attributes, argv, environ);
	if (failure)
		notice("system() cannot run /bin/sh: %s", strerror(failure));
	else
		waitpid(child, NULL, 0);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return result;
}
