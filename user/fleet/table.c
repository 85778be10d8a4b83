#include "fleet/table.h"

#include <errno.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "fleet/summary.h"
#include "model/excerpt.h"
#include "model/labels.h"
#include "model/records_json.h"
#include "model/signals.h"

/* Those of the first release. Only what ClickHouse 18.16 and the current versions both have. */
#define COLUMNS                                                                             \
	"(time DateTime, time_ns UInt64, id String, version UInt8, first_ns UInt64, "       \
	"count UInt64, sample UInt8, signature String, kind String, signal String, "        \
	"host String, boot String, exe String, unit String, container String, pod String, " \
	"module String, build_id String, function String, report String)"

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

static int check_layout(const struct fleet_server *server, bool sharded, struct error *error)
{
	if (!server->has_table || server->sharded == sharded)
		return 0;
	error_set(error, EEXIST, "%s already has %s." FLEET_TABLE ", made for %s",
		  clickhouse_name(server->client), server->database,
		  sharded ? "one server" : "a cluster");
	error_hint(error, "%s --cluster, or give another --database",
		   sharded ? "leave out" : "give");
	return -EEXIST;
}

/* A new table gets its later columns just as an old one does. */
static int create_table(const struct fleet_server *server, const char *table, const char *engine,
			struct error *error)
{
	static const char *const later_columns[][2] = {
		{ FLEET_FORMER, "String DEFAULT " FLEET_FORMER_IN_REPORT },
		{ FLEET_LABELS, "String DEFAULT " FLEET_LABELS_IN_REPORT },
		{ FLEET_IMAGE, "String DEFAULT " FLEET_IMAGE_IN_REPORT },
	};
	int result = fleet_server_run(server, error,
				      "CREATE TABLE IF NOT EXISTS %s.%s " COLUMNS " ENGINE = %s",
				      server->database, table, engine);

	array_for_each(column, later_columns)
		result = result
				 ?: fleet_server_add_column(server, table, (*column)[0],
							    (*column)[1], error);
	return result;
}

/* By id, so that a row that is sent again goes to the shard that has it. */
static int create_distributed(const struct fleet_server *server, struct error *error)
{
	AUTO_FREE char *engine = must_printf("Distributed(%s, '%s', '%s', cityHash64(id))",
					     server->cluster, server->database, server->table);

	return create_table(server, FLEET_TABLE, engine, error);
}

int fleet_table_create(struct clickhouse *client, const char *cluster, enum fleet_tables tables,
		       struct error *error)
{
	struct fleet_server server;
	AUTO_STRBUF quoted = {};
	int result = fleet_server_find(client, &server, error);

	clickhouse_quote(&quoted, cluster ?: "");
	server.cluster = strbuf_string(&quoted);
	if (!result && cluster)
		result = check_cluster(client, server.cluster, error);
	result = result ?: check_layout(&server, cluster, error);
	fleet_server_set_sharded(&server, cluster);
	if (!result)
		result = fleet_server_run(&server, error, "CREATE DATABASE IF NOT EXISTS %s",
					  server.database);
	result = result ?: create_table(&server, server.table, STORAGE, error);
	if (result || tables == FLEET_OWN_TABLE)
		return result;
	if (cluster)
		result = create_distributed(&server, error);
	return result ?: summary_create(&server, error);
}

int fleet_table_verify(struct clickhouse *client, struct error *error)
{
	AUTO_STRBUF answer = {};

	return clickhouse_query(client, &answer, error,
				"SELECT max(version) FROM %s." FLEET_TABLE
				" FINAL WHERE time_ns = 0",
				clickhouse_database(client));
}

/* The record ends with the labels, since an older table has no other place for them. */
static void write_record(struct strbuf *record, const struct report *excerpt,
			 const struct crash_meta *meta)
{
	report_to_json(record, excerpt);
	record->size -= strlen("}\n");
	labels_to_json(record, FLEET_LABELS, meta);
	json_close(record, '}');
}

void fleet_table_row(struct strbuf *out, const struct stored_crash *crash, unsigned int parts)
{
	CLEANUP(stored_crash_deinit) struct stored_crash excerpt = {};
	const struct snapshot *snapshot = &crash->snapshot;
	const struct crash_meta *meta = &crash->meta;
	const struct report *report = &crash->report;
	AUTO_STRBUF record = {};
	AUTO_STRBUF labels = {};

	excerpt_for_fleet(report, parts, &excerpt);
	excerpt.report.meta = NULL; /* the columns have it */
	write_record(&record, &excerpt.report, meta);
	labels_to_json(&labels, NULL, meta);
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
	json_bytes(out, FLEET_LABELS, labels.data, labels.size);
	json_string(out, FLEET_IMAGE, labels_find(meta, LABEL_IMAGE) ?: "");
	json_string(out, "module", meta->module ?: "");
	json_string(out, "build_id", meta->build_id ?: "");
	json_string(out, "function", labels_place(report, &excerpt.report.arena) ?: "");
	json_bytes(out, "report", record.data, record.size);
	json_end_record(out);
}
