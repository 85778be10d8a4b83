/* The signals that end a run, and those that concern a command that it launched. */
#pragma once

#include "proc/command.h"

/*
 * Blocks them, and returns a descriptor to read them from, or -errno. It also raises our limit on
 * open files. Call it after command_prepare(), so that the command inherits neither, and before any
 * thread starts, so that all of them inherit the mask.
 */
int run_signals_catch(struct error *error);
int run_signals_catch_with_hangup(struct error *error);

struct run_signals {
	bool ended;	  /* the command has; or there is none, and we were told to stop */
	bool interrupted; /* by SIGINT, which the terminal gives the command too */
};

/* Takes those that are waiting. It passes SIGTERM on to the command, and reaps it. */
struct run_signals run_signals_take(int signal_fd, struct command *command);

/* The command is ours to wait for and to pass SIGTERM to, even when we are done with it. */
void run_signals_outlast(int signal_fd, struct command *command);
