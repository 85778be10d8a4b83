/* Compiles a D script and runs it, until it exits, its targets end or we are told to stop. */
#pragma once

#include "dlang/script.h"
#include "drun/sources.h"
#include "target/target.h"

struct d_run_options {
	d_source_vec sources; /* those with a name have yet to be read */
	string_vec macros;
	string_vec preprocessor; /* its name and arguments */
	struct d_options options;

	/* Unlike a watch's, it may have pids, a command and one cgroup together. */
	struct target_options target;
	string_vec libraries, prearm, debug_directories;
	const char *output_path;
	bool list, compile_only, verbose, disassemble;
	bool load_only; /* puts the programs through the verifier, and attaches none */
};

/* Returns 0 or -errno. *status is what the script gave to exit(), or 0. */
int d_run(struct d_run_options *options, int *status, struct error *error);
