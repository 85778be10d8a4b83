/* An entry for a crash: in the journal, with fields, if our stderr goes there; else on stderr. */
#pragma once

#include "store/entry.h"

/* From here on, what a pipe on stderr has no room for is dropped, so that no thread waits for it.
 */
void journal_never_wait(void);

/* False if it was not taken. It never waits for a reader of stderr. */
bool journal_crash(const struct store_entry *entry);
