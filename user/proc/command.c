#include "proc/command.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/library.h"
#include "base/text.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

/* What the child reports instead of running. */
struct failure {
	int code;
	bool changing_user;
};

static int check_executable(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return -errno;
	return S_ISREG(status.st_mode) && !access(path, X_OK) ? 0 : -EACCES;
}

int command_search(const char *name, char **path)
{
	AUTO_FREE char *directories = must_strdup(getenv("PATH") ?: DEFAULT_PATH);
	char *rest = directories;
	int worst = -ENOENT;

	if (strchr(name, '/') || !name[0]) {
		*path = must_strdup(name);
		return check_executable(name);
	}
	for (char *directory; (directory = strsep(&rest, ":"));) {
		int result;

		*path = must_printf("%s/%s", directory[0] ? directory : ".", name);
		result = check_executable(*path);
		if (!result)
			return 0;
		worst = result == -EACCES ? result : worst;
		free(*path);
	}
	*path = NULL;
	return worst;
}

static int cannot_run(struct command *command, const char *name, int code, struct error *error)
{
	command->failure_status = code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	error_set_errno(error, code, "cannot run %s", name);
	if (code != ENOENT)
		error_hint(error,
			   "it must be a program for this machine that the user may execute");
	else if (!access(name, F_OK) && strchr(name, '/'))
		error_hint(error, "the file is there, but its interpreter (#! or loader) is not");
	else
		error_hint(error, "check the name and PATH, or give its full path");
	return -code;
}

static const struct passwd *find_user(const char *name)
{
	const struct passwd *user = getpwnam(name);
	char *end;
	unsigned long uid = strtoul(name, &end, 10);

	return user || !name[0] || *end || uid != (uid_t)uid ? user : getpwuid(uid);
}

static int change_user(const struct passwd *user)
{
	if (initgroups(user->pw_name, user->pw_gid) || setgid(user->pw_gid) || setuid(user->pw_uid))
		return -1;
	return setenv("HOME", user->pw_dir, 1) || setenv("USER", user->pw_name, 1) ||
	       setenv("LOGNAME", user->pw_name, 1);
}

static _Noreturn void run_child(int channel, const char *path, const struct passwd *user,
				const struct command_options *options)
{
	struct failure failure = {};
	char go;

	if (read(channel, &go, 1) != 1)
		_exit(EXIT_TRACER_FAILED);
	if (options->stdout_fd)
		dup2(options->stdout_fd, STDOUT_FILENO);
	if (options->mute_stderr)
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
	failure.changing_user = user && change_user(user);
	if (!failure.changing_user)
		execvp(path, options->argv);
	failure.code = errno;
	send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(EXIT_NOT_FOUND);
}

int command_prepare(struct command *command, const struct command_options *options,
		    struct error *error)
{
	const struct passwd *user = options->user ? find_user(options->user) : NULL;
	int channel[2], result;

	*command = (struct command){ .channel = -1 };
	if (options->user && !user) {
		error_set(error, ENOENT, "no such user: %s", options->user);
		error_hint(error,
			   library_is_static()
				   ? "the static faulttrace knows only the users in /etc/passwd"
				   : "list the users with: getent passwd");
		return -ENOENT;
	}
	result = command_search(options->argv[0], &command->path);
	if (result)
		return cannot_run(command, options->argv[0], -result, error);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel))
		return error_set_errno(error, errno, "cannot launch %s", command->path);
	command->channel = channel[0];
	command->pid = fork();
	if (!command->pid) {
		close(channel[0]);
		run_child(channel[1], command->path, user, options);
	}
	close(channel[1]);
	if (command->pid < 0) {
		command->pid = 0;
		return error_set_errno(error, errno, "cannot launch %s", command->path);
	}
	/* If we were started with SIGCHLD ignored, the kernel would throw its exit status away. */
	signal(SIGCHLD, SIG_DFL);
	return 0;
}

int command_release(struct command *command, struct error *error)
{
	AUTO_CLOSE int channel = take_fd(&command->channel);
	struct failure failure;

	send(channel, "", 1, MSG_NOSIGNAL);
	if (TEMP_FAILURE_RETRY(read(channel, &failure, sizeof(failure))) != sizeof(failure))
		return 0;
	if (!failure.changing_user)
		return cannot_run(command, command->path, failure.code, error);
	error_set_errno(error, failure.code, "cannot change user to run %s", command->path);
	error_hint(error, "-u needs root");
	return -failure.code;
}

bool command_reap(struct command *command, bool wait)
{
	int status;

	if (command->pid && !command->reaped &&
	    TEMP_FAILURE_RETRY(waitpid(command->pid, &status, wait ? 0 : WNOHANG)) > 0) {
		command->reaped = true;
		command->exit_status =
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	}
	return command->reaped;
}

void command_deinit(struct command *command)
{
	/* A child that was never released ends when its channel closes. */
	if (command->pid && command->channel >= 0) {
		shutdown(command->channel, SHUT_RDWR);
		close_fd(&command->channel);
		command_reap(command, true);
	}
	free(command->path);
	command->path = NULL;
}
