/*
 * The commands of system(). They run one at a time, and a script can ask for them much faster than
 * that, so a signal to stop ends the wait for one and leaves out those behind it.
 */
#pragma once

#include "base/base.h"

struct d_shell {
	int signal_fd; /* for SIGCHLD and the signals that end a run; not owned */
	bool interrupted;
	uint64_t left_out;
};

/* Takes the signals that are waiting. Returns whether we have been told to stop. */
bool d_shell_is_interrupted(struct d_shell *shell);
/* Runs it with that standard output, and waits for it. It is never killed. */
void d_shell_run(struct d_shell *shell, const char *command, int output_fd);
/* Says how many were left out, and runs commands again until the next signal. */
void d_shell_resume(struct d_shell *shell);
