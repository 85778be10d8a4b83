/* What the commands' option parsers share. */
#pragma once

#include <getopt.h>

#include "base/error.h"
#include "base/vec.h"

#define EXIT_USAGE 2

/* A parser's result when --help or --version has been answered. */
#define OPTIONS_ANSWERED 1

enum {
	OPTION_HELP = 256,
	OPTION_VERSION,
	OPTION_JSON,
	OPTION_VERBOSE,
	OPTION_DEBUG_DIR,
	OPTION_OWN, /* the first that is free for a command's own use */
};

#define COMMON_OPTIONS                                       \
	{ "help", no_argument, NULL, OPTION_HELP },          \
	{                                                    \
		"version", no_argument, NULL, OPTION_VERSION \
	}

/* Answers --help and --version, and explains what getopt_long() refused. */
int options_fallback(int option, char **argv, const struct option *known, const char *usage,
		     struct error *error);

int options_number(const char *flag, const char *text, uint64_t min, uint64_t max, uint64_t *number,
		   struct error *error);
/* "64k", "8M", "1 MiB" */
int options_size(const char *flag, const char *text, uint64_t min, uint64_t max, uint64_t *bytes,
		 struct error *error);
/* Of --buffer. It is rounded up to a power of two, as the kernel requires. */
int options_buffer_size(const char *text, uint64_t min, size_t *size, struct error *error);
/* Of -d. */
int options_duration(const char *text, uint64_t *nanoseconds, struct error *error);
int options_debug_directory(const char *path, string_vec *directories, struct error *error);

/* The exit status for a parser's result that is not 0. It prints the error, if it is one. */
int options_exit_status(int result, const char *command, struct error *error);
/* The same for a command's own result, once standard output has been flushed. */
int command_exit_status(int result, struct error *error);
