#include "drun/output/shell.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/text.h"

/* No SIGCHLD comes if we were started with it ignored. */
#define POLL_MS 20

bool d_shell_is_interrupted(struct d_shell *shell)
{
	struct signalfd_siginfo info;

	while (!shell->interrupted && read(shell->signal_fd, &info, sizeof(info)) > 0)
		shell->interrupted = info.ssi_signo != SIGCHLD;
	return shell->interrupted;
}

/* Returns 0 or an errno. The shell has none of our signals blocked or ignored. */
static int spawn(const char *command, int output_fd, pid_t *child)
{
	char *argv[] = { "sh", "-c", (char *)command, NULL };
	CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
	CLEANUP(posix_spawnattr_destroy) posix_spawnattr_t attributes;
	sigset_t none, all;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	return posix_spawn(child, "/bin/sh", &actions, &attributes, argv, environ);
}

void d_shell_run(struct d_shell *shell, const char *command, int output_fd)
{
	pid_t child;
	int failure;

	if (d_shell_is_interrupted(shell)) {
		shell->left_out++;
		return;
	}
	failure = spawn(command, output_fd, &child);
	if (failure)
		notice("system() cannot run /bin/sh: %s", strerror(failure));
	while (!failure && !d_shell_is_interrupted(shell) && !waitpid(child, NULL, WNOHANG))
		poll(&(struct pollfd){ shell->signal_fd, POLLIN }, 1, POLL_MS);
}

void d_shell_resume(struct d_shell *shell)
{
	struct signalfd_siginfo info;

	/* timeout(1) sends its signal twice. */
	while (shell->interrupted && read(shell->signal_fd, &info, sizeof(info)) > 0)
		continue;
	if (shell->left_out)
		notice("interrupted: %" PRIu64 " command%s of system() did not run",
		       shell->left_out, plural(shell->left_out));
	*shell = (struct d_shell){ shell->signal_fd };
}
