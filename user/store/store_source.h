/* The reading end of a host's store. It needs no daemon, and no right to write. */
#pragma once

#include "model/crash_query.h"

int store_source_open(const char *directory, struct crash_source **source, struct error *error);

struct db;
/* Takes over a database that has a store's tables. The name must outlive the source. */
struct crash_source *store_source_over(struct db *db, const char *name);
