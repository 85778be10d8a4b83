/* Exports each crash as a row of the fleet's table, which fleet/table.h describes. */
#pragma once

#include "export/destinations.h"

exporter_constructor clickhouse_exporter_create;
