/* An entry for a crash: in the journal, with fields, if our stderr goes there; else on stderr. */
#pragma once

#include "base/map.h"
#include "store/entry.h"

/* Empty when zeroed, and after the last flush. */
struct journal {
	struct map loops; /* by signature, program, unit and pod */
	uint64_t next_flush;
};

/* Makes stderr non-blocking if it is a pipe, so that a stalled reader holds up no thread. */
void journal_never_wait(void);

/*
 * False if the log did not take it. It never waits for a reader of stderr. Only the first crashes
 * of a loop in each minute get an entry; the rest are summed up by journal_flush().
 */
bool journal_crash(struct journal *journal, const struct store_entry *entry, bool on_disk);
/* Sums up the loops whose minute is over, or all. Returns how many entries were not taken. */
size_t journal_flush(struct journal *journal, bool all);
