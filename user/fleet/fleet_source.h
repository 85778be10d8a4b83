/* Answers questions about crashes from the fleet's table. It needs only the right to read. */
#pragma once

#include "fleet/clickhouse.h"
#include "model/crash_query.h"

int fleet_source_open(const struct endpoint *endpoint, struct crash_source **source,
		      struct error *error);
