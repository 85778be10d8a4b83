/*
 * A command that we launch. Its process is made at once and held just before its exec(), so that
 * it can be watched and armed from its first instruction. It never depends on us after that.
 */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

enum {
	EXIT_TRACER_FAILED = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

struct command_options {
	char *const *argv;
	const char *user; /* a name or number, or NULL */
	int stdout_fd;	  /* 0 to leave it alone */
	bool mute_stderr;
};

struct command {
	pid_t pid; /* 0 if there is none */
	int channel;
	char *path;
	int failure_status; /* why it could not start, as an exit status; or 0 */
	bool reaped;
	int exit_status; /* as a shell would give it */
};

/* The command inherits our signal mask, dispositions and limits as they are now. */
int command_prepare(struct command *command, const struct command_options *options,
		    struct error *error);
/* Lets it exec(), and fails if that does. */
int command_release(struct command *command, struct error *error);
/* Whether it has ended. */
bool command_reap(struct command *command, bool wait);
void command_deinit(struct command *command);

/* Searches PATH as execvp() does. The caller frees *path. */
int command_search(const char *name, char **path);
