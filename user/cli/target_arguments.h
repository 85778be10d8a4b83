/* The options of each command that takes a TARGET: those that name it, and those of the output. */
#pragma once

#include "cli/options.h"
#include "render/output.h"
#include "target/target.h"

enum {
	OPTION_CGROUP = OPTION_OWN,
	OPTION_ALL,
	OPTION_AFTER_TARGET, /* the first that is free for a command's own use */
};

/* These begin getopt_long()'s short options, and go among its long ones. */
#define TARGET_LETTERS "+:hp:c:u:o:"
#define TARGET_OPTIONS                                        \
	{ "cgroup", required_argument, NULL, OPTION_CGROUP }, \
	{                                                     \
		"all", no_argument, NULL, OPTION_ALL          \
	}

#define TARGET_USAGE                                                                  \
	"A target includes its threads and descendants:\n"                            \
	"  -p PID            a running process (repeatable)\n"                        \
	"  -- CMD ARG...     a command to launch\n"                                   \
	"  -c 'CMD ARG...'   the same, split on white space with no shell\n"          \
	"  --cgroup DIR      a cgroup v2 directory and all beneath it (repeatable)\n" \
	"  --all             the whole host\n"                                        \
	"  -u USER           run the command as this user\n"

/* Set the first two members and zero the rest. */
struct target_arguments {
	struct target_options *options;
	struct output_options *output; /* NULL if the command takes -o and --json itself */
	int commands;
	struct arena arena;
	VEC(char *) words; /* of -c */
};

/* Also frees what it has put in the options. */
void target_arguments_deinit(struct target_arguments *target);

/* Takes the option that getopt_long() has just returned. -ENOENT if it is not a target's. */
int target_arguments_take(struct target_arguments *target, int option, struct error *error);

typedef int option_fn(void *context, int option, char **argv, struct error *error);

/* Parses a whole command line, and gives `take` each option that the above does not. */
int target_arguments_parse(struct target_arguments *target, int argc, char **argv,
			   const char *letters, const struct option *known, option_fn *take,
			   void *context, struct error *error);

/* How many kinds of target were given. */
int target_arguments_kinds(const struct target_arguments *target);
/* Fails unless that is one. */
int target_arguments_check(const struct target_arguments *target, struct error *error);

/* A launched command keeps stdout, as with strace, unless we write data there: it gets stderr. */
void target_share_output(struct target_options *target, struct output_options *output,
			 bool for_people);

/* Prints a run's error, if it has one. command_status is as watch_run() gives it. */
int target_exit_status(const struct target_options *target, int result, int command_status,
		       const struct error *error);
