/* Exports each crash as a row of the fleet's table, which fleet/table.h describes. */
#pragma once

#include "export/exporter.h"
#include "fleet/endpoint.h"

#define CLICKHOUSE_EXPORTER "fleet"

/* `include` is the excerpt_parts that may leave the host. The endpoint is copied. */
int clickhouse_exporter_create(const struct endpoint *endpoint, unsigned int include,
			       struct exporter **exporter, struct error *error);
