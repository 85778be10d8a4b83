#include "target/run_signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/file.h"

static int catch_with(int other, struct error *error)
{
	sigset_t signals;
	int fd;

	file_raise_limit();
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGQUIT);
	sigaddset(&signals, SIGCHLD);
	if (other)
		sigaddset(&signals, other);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* If it was ignored when we were started, no child could be waited for. */
	signal(SIGCHLD, SIG_DFL);
	fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return fd < 0 ? error_set_errno(error, errno, "cannot catch signals") : fd;
}

int run_signals_catch(struct error *error)
{
	return catch_with(0, error);
}

int run_signals_catch_with_hangup(struct error *error)
{
	return catch_with(SIGHUP, error);
}

struct run_signals run_signals_take(int signal_fd, struct command *command)
{
	struct run_signals taken = {};
	struct signalfd_siginfo info;

	while (read(signal_fd, &info, sizeof(info)) == sizeof(info)) {
		taken.interrupted |= info.ssi_signo == SIGINT;
		if (!command->pid)
			taken.ended |= info.ssi_signo != SIGCHLD;
		else if (info.ssi_signo == SIGTERM && !command->reaped)
			kill(command->pid, SIGTERM);
		else if (info.ssi_signo == SIGCHLD)
			taken.ended |= command_reap(command, false);
	}
	return taken;
}

void run_signals_outlast(int signal_fd, struct command *command)
{
	while (command->pid && !command_reap(command, false)) {
		poll(&(struct pollfd){ signal_fd, POLLIN }, 1, -1);
		run_signals_take(signal_fd, command);
	}
}
