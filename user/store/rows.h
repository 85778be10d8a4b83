/* Writes an entry into the tables. Errors are left in the db. */
#pragma once

#include "store/db.h"
#include "store/entry.h"

/* `sample` is a blob, or NULL. */
void rows_insert(struct db *db, const struct store_entry *entry, const struct strbuf *sample);
/* Whether it would go on with a group from before an upgrade: see model/lineage.h. */
bool rows_would_be_heir(struct db *db, const struct store_entry *entry);
