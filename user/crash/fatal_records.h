/* Puts together the records of a process's standard error and of its fatal calls. */
#pragma once

#include "kernel/ring.h"
#include "last_words.h"
#include "model/snapshot.h"

/* Empty when zeroed. */
struct fatal_records {
	struct strbuf last, around_calls;
	uint64_t last_offset, next_offset; /* of the start of the first, and the end of the other */
	uint64_t run_offset;
	uint64_t script_mark;
};

/* False if the record is none of these. */
bool fatal_records_add(struct fatal_records *records, struct snapshot *snapshot,
		       const struct record *record);
/* Moves the texts to the snapshot. A hook may have supplied some that was not to be recorded. */
void fatal_records_finish(struct fatal_records *records, struct snapshot *snapshot,
			  bool records_output);
void fatal_records_deinit(struct fatal_records *records);
