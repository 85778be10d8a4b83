/* Puts together the records of a process's standard error and of its fatal calls. */
#pragma once

#include "kernel/ring.h"
#include "last_words.h"
#include "model/snapshot.h"

/* All that the kernel had kept of standard error at one moment. */
struct kept_output {
	struct strbuf text;
	uint64_t time;
	size_t run_start;
};

/* Empty when zeroed. */
struct fatal_records {
	struct kept_output kept[OUTPUT_RUNS];
	struct strbuf around_calls;
	uint64_t next_offset; /* in standard error, of the end of that */
	uint64_t script_mark;
};

/* False if the record is none of these. */
bool fatal_records_add(struct fatal_records *records, struct snapshot *snapshot,
		       const struct record *record);
/* Moves the texts to the snapshot. A hook may have supplied some that was not to be recorded. */
void fatal_records_finish(struct fatal_records *records, struct snapshot *snapshot,
			  bool records_output);
void fatal_records_deinit(struct fatal_records *records);
