/* Finds the modules of a snapshot's files: through the pins, or for a saved crash on this disk. */
#pragma once

#include "diagnose/analyse.h"
#include "session/captures.h"
#include "session/processes.h"

/* Empty when zeroed. */
struct found_files {
	struct crash_files files;
	struct perf_map perf_map;
	VEC(struct module *) owned;
	struct pins *pins;
	VEC(struct pin *) held;
};

/* Also completes the snapshot with what only the files and their history can tell. */
void found_files_from_pins(struct found_files *found, struct pins *pins, struct capture *capture,
			   const struct watched *process);

/* The saved report supplies the names of generated code. */
void found_files_from_disk(struct found_files *found, struct debug_search *search,
			   const struct report *saved);

void found_files_deinit(struct found_files *found);
