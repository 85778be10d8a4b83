/* A crash that --save or a store kept, reported on as well as the files on this machine allow. */
#pragma once

#include "elf/debug_search.h"
#include "model/crash_query.h"

/* Empty when zeroed. */
struct saved_crash {
	struct snapshot snapshot;
	struct report saved, fresh;
	const struct report *report; /* the better of the two */
	struct crash_meta meta;
};

int saved_crash_open(struct saved_crash *crash, const char *path, struct error *error);
/* Moves the crash, and leaves it empty. */
void saved_crash_take(struct saved_crash *crash, struct stored_crash *from);
/* Works the report out again, and takes the new one unless it knows less. */
void saved_crash_reanalyse(struct saved_crash *crash, struct debug_search *search);
void saved_crash_deinit(struct saved_crash *crash);
