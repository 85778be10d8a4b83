/* Watches a target until it ends or we are told to stop. */
#pragma once

#include "render/output.h"
#include "target/target.h"
#include "usdt/spec.h"

struct watch_options {
	struct target_options target;
	struct output_options output;
	probe_spec_vec specs;
	string_vec prearm;
	bool no_probes;
	bool records_output;
	unsigned int reports; /* enum ft_reports */
	size_t buffer_size;
	size_t crash_buffer_size; /* 0 for the usual */
	unsigned int history_size;
	string_vec debug_directories;
	const char *save_directory;
	const char *pin;   /* a folder on a bpffs, or NULL */
	struct pins *pins; /* the daemon's, which keep the hooks there */
	bool fail_on_crash;
};

/* Adds to `reports` from a list such as "exit,signal". An error calls the list `name`. */
int watch_parse_reports(const char *name, const char *list, unsigned int *reports,
			struct error *error);

/* For the thread that reads the rings, and not those that it starts. It may be refused. */
void watch_raise_priority(void);

/*
 * Returns 0 or -errno. *command_status is the exit status that a launched command calls for: its
 * own, or why it could not start. It is -1 if there is none, or if it was we who failed.
 * With fail_on_crash, a crash makes it 1 where the status would be 0.
 */
int watch_run(const struct watch_options *options, int *command_status, struct error *error);
