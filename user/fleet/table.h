/*
 * The fleet's table, and a crash as a row of it. docs/fleet.md describes the columns.
 *
 * A row's key is its time and id, which never change, and the table keeps one row for each key. So
 * a batch may be sent any number of times, while the shards are the same. A later version may add
 * columns, but change none.
 */
#pragma once

#include "fleet/clickhouse.h"
#include "model/crash_query.h"
#include "model/labels.h"

#define FLEET_TABLE "crashes"
#define FLEET_VERSION 2

/* Columns that the first release's table lacks, and the same values from a column that it has. */
#define FLEET_FORMER "former_signature"
#define FLEET_FORMER_IN_REPORT "extract(report, '\"former_signatures\":.\"([^\"]+)\"')"
#define FLEET_LABELS "labels"
#define FLEET_LABELS_IN_REPORT "extract(report, ',\"labels\":([{].*[}])[}]$')"
#define FLEET_IMAGE "image"
#define FLEET_IMAGE_IN_REPORT "visitParamExtractString(report, '" LABEL_IMAGE "')"

enum fleet_tables {
	FLEET_OWN_TABLE, /* only the one that holds the server's own rows */
	FLEET_ALL_TABLES,
};

/* Makes what is missing on one server: of a cluster, or with NULL by itself. */
int fleet_table_create(struct clickhouse *client, const char *cluster, enum fleet_tables tables,
		       struct error *error);
/* Fails unless the server can read from every shard. */
int fleet_table_verify(struct clickhouse *client, struct error *error);

/* Appends a line of JSON. Of the process's memory, it has only those excerpt_parts. */
void fleet_table_row(struct strbuf *out, const struct stored_crash *crash, unsigned int parts);
