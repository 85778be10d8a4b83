/* Samples a target until it ends, its time is up or we are interrupted, and writes its profile. */
#pragma once

#include "profile/formats.h"
#include "target/timed_run.h"

struct profiling_options {
	struct timed_options run;
	const struct profile_format *format;
	unsigned int frequency;
	bool wall;	    /* sample waiting threads too */
	size_t buffer_size; /* a power of two, or 0 */
	string_vec debug_directories;
};

/* As watch_run(). */
int profiling_run(const struct profiling_options *options, int *command_status,
		  struct error *error);
