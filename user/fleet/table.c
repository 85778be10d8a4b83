#include "fleet/table.h"

#include <errno.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "model/excerpt.h"
#include "model/labels.h"
#include "model/records_json.h"
#include "model/signals.h"

#define SHARD_TABLE FLEET_TABLE "_shard"

#define FORMER_COLUMN FLEET_FORMER " String DEFAULT " FLEET_FORMER_IN_REPORT

/* Only what ClickHouse 18.16 and the current versions both have. */
#define COLUMNS                                                                             \
	"(time DateTime, time_ns UInt64, id String, version UInt8, first_ns UInt64, "       \
	"count UInt64, sample UInt8, signature String, kind String, signal String, "        \
	"host String, boot String, exe String, unit String, container String, pod String, " \
	"module String, build_id String, function String, report String, " FORMER_COLUMN ")"

#define STORAGE                                                                  \
	"ReplacingMergeTree PARTITION BY toYYYYMM(time) ORDER BY (time_ns, id) " \
	"SETTINGS index_granularity = 1024"

static int check_cluster(struct clickhouse *client, const char *quoted, struct error *error)
{
	AUTO_STRBUF answer = {};
	int result =
		clickhouse_query(client, &answer, error,
				 "SELECT cluster FROM system.clusters WHERE cluster = %s", quoted);

	if (result || answer.size)
		return result;
	error_set(error, ENOENT, "%s knows no cluster %s", clickhouse_name(client), quoted);
	error_hint(error, "name one of those in its <remote_servers>; see its system.clusters");
	return -ENOENT;
}

static int check_layout(struct clickhouse *client, bool sharded, struct error *error)
{
	AUTO_STRBUF engine = {};
	int result = clickhouse_query(
		client, &engine, error,
		"SELECT engine FROM system.tables WHERE database = '%s' AND name = '%s'",
		clickhouse_database(client), FLEET_TABLE);

	if (result || !engine.size || starts_with(strbuf_string(&engine), "Distributed") == sharded)
		return result;
	error_set(error, EEXIST, "%s already has %s." FLEET_TABLE ", made for %s",
		  clickhouse_name(client), clickhouse_database(client),
		  sharded ? "one server" : "a cluster");
	error_hint(error, "%s --cluster, or give another --database",
		   sharded ? "leave out" : "give");
	return -EEXIST;
}

/* For a table that the first release made. 18.16 has no ADD COLUMN IF NOT EXISTS. */
static int add_new_columns(struct clickhouse *client, const char *table, struct error *error)
{
	const char *database = clickhouse_database(client);
	AUTO_STRBUF answer = {};
	int result = clickhouse_query(client, &answer, error,
				      "SELECT name FROM system.columns WHERE database = '%s' AND "
				      "table = '%s' AND name = '" FLEET_FORMER "'",
				      database, table);

	if (result || answer.size)
		return result;
	return clickhouse_query(client, &answer, error,
				"ALTER TABLE %s.%s ADD COLUMN " FORMER_COLUMN, database, table);
}

int fleet_table_create(struct clickhouse *client, const char *cluster, struct error *error)
{
	const char *database = clickhouse_database(client);
	AUTO_STRBUF answer = {};
	AUTO_STRBUF quoted = {};
	int result = clickhouse_ping(client, error);

	clickhouse_quote(&quoted, cluster ?: "");
	if (!result && cluster)
		result = check_cluster(client, strbuf_string(&quoted), error);
	result = result ?: check_layout(client, cluster, error);
	if (!result)
		result = clickhouse_query(client, &answer, error,
					  "CREATE DATABASE IF NOT EXISTS %s", database);
	if (!result)
		result = clickhouse_query(client, &answer, error,
					  "CREATE TABLE IF NOT EXISTS %s.%s " COLUMNS
					  " ENGINE = " STORAGE,
					  database, cluster ? SHARD_TABLE : FLEET_TABLE);
	result = result ?: add_new_columns(client, cluster ? SHARD_TABLE : FLEET_TABLE, error);
	if (result || !cluster)
		return result;
	/* By id, so that a row that is sent again goes to the shard that has it. */
	return clickhouse_query(client, &answer, error,
				"CREATE TABLE IF NOT EXISTS %s." FLEET_TABLE " " COLUMNS
				" ENGINE = Distributed(%s, '%s', '" SHARD_TABLE
				"', cityHash64(id))",
				database, quoted.data, database)
		       ?: add_new_columns(client, FLEET_TABLE, error);
}

int fleet_table_verify(struct clickhouse *client, struct error *error)
{
	AUTO_STRBUF answer = {};

	return clickhouse_query(client, &answer, error,
				"SELECT max(version) FROM %s." FLEET_TABLE
				" FINAL WHERE time_ns = 0",
				clickhouse_database(client));
}

void fleet_table_row(struct strbuf *out, const struct stored_crash *crash, unsigned int parts)
{
	CLEANUP(stored_crash_deinit) struct stored_crash excerpt = {};
	const struct snapshot *snapshot = &crash->snapshot;
	const struct crash_meta *meta = &crash->meta;
	const struct report *report = &crash->report;
	AUTO_STRBUF record = {};

	excerpt_for_fleet(report, parts, &excerpt);
	excerpt.report.meta = NULL; /* the columns have it */
	report_to_json(&record, &excerpt.report);
	json_open(out, NULL, '{');
	json_uint(out, "time", snapshot->time / NS_PER_SECOND);
	json_uint(out, "time_ns", snapshot->time);
	json_string(out, "id", snapshot->id);
	json_uint(out, "version", FLEET_VERSION);
	json_uint(out, "first_ns", meta->first);
	json_uint(out, "count", meta->count);
	json_uint(out, "sample", meta->sample);
	json_string(out, "signature", report->signature);
	json_string(out, FLEET_FORMER,
		    report->former_signatures.count ? *vec_last(&report->former_signatures) : "");
	json_string(out, "kind", cause_kind_name(report->cause.kind));
	json_string(out, "signal",
		    report->fault.signal ? signal_name(report->fault.signal).text : "");
	json_string(out, "host", snapshot->host ?: "");
	json_string(out, "boot", meta->boot ?: "");
	json_string(out, "exe", snapshot->exe ?: "");
	json_string(out, "unit", meta->unit ?: "");
	json_string(out, "container", meta->container ?: "");
	json_string(out, "pod", meta->pod ?: "");
	json_string(out, "module", meta->module ?: "");
	json_string(out, "build_id", meta->build_id ?: "");
	json_string(out, "function", labels_place(report, &excerpt.report.arena) ?: "");
	json_bytes(out, "report", record.data, record.size - strlen("\n"));
	json_end_record(out);
}
