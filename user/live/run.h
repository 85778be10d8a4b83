/* faulttrace stacks: one report on each process of a target, as it is now. */
#pragma once

#include "render/output.h"
#include "target/target.h"

struct stacks_options {
	struct target_options target; /* with no command */
	struct output_options output;
	const char *save_directory;
	string_vec debug_directories;
};

/* A process that cannot be read does not keep the others from their reports, but is an error. */
int stacks_run(const struct stacks_options *options, struct error *error);
