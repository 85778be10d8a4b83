/* An entry for a crash: in the journal, with fields, if our stderr goes there; else on stderr. */
#pragma once

#include "store/entry.h"

/* Makes stderr non-blocking if it is a pipe, so that a stalled reader holds up no thread. */
void journal_never_wait(void);

/* False if it was not taken. It never waits for a reader of stderr. */
bool journal_crash(const struct store_entry *entry);
