/* The options of a command that measures a target for a time: -d and -o. */
#pragma once

#include "cli/target_arguments.h"
#include "target/timed_run.h"

#define TIMED_LETTERS TARGET_LETTERS "d:o:"

/* Takes one of those, and leaves any other to options_fallback(). */
int timed_arguments_take(struct timed_options *options, int option, char **argv,
			 const struct option *known, const char *usage, struct error *error);
