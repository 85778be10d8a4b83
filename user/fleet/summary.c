#include "fleet/summary.h"

#include <inttypes.h>

#include "base/text.h"
#include "fleet/answer.h"
#include "model/dates.h"

#define KEY_COLUMNS                                                                     \
	"month, by_build, signature, " FLEET_FORMER ", build, image_name, first_host, " \
	"first_module"

/* `earliest_row` is the time_ns of the row with the `earliest` crash, which may be a tally. */
#define COLUMNS                                                                                   \
	"month UInt32, by_build UInt8, signature String, " FLEET_FORMER " String, build String, " \
	"image_name String, first_host String, first_module String, crashes UInt64, "             \
	"earliest AggregateFunction(min, UInt64), "                                               \
	"earliest_row AggregateFunction(argMin, UInt64, UInt64), "                                \
	"latest AggregateFunction(max, UInt64), hostMap Nested(key UInt64, batches UInt64)"

/*
 * This engine merges a Nested column whose name ends in Map into sorted arrays of distinct keys.
 * Those are several times faster to read than the state of uniqExact(), which is a hash table.
 */
#define STORAGE                                                      \
	"SummingMergeTree PARTITION BY month ORDER BY (" KEY_COLUMNS \
	") SETTINGS index_granularity = 256"

#define TOTALS                                                    \
	"sum(count) AS crashes, minState(first_ns) AS earliest, " \
	"argMinState(time_ns, first_ns) AS earliest_row, maxState(time_ns) AS latest"

/* Each crash counts in a row of each sort. */
#define SUMMARISE                                                                                 \
	"SELECT toYYYYMM(time) AS month, arrayJoin([0, 1]) AS by_build, signature, " FLEET_FORMER \
	", if(by_build, build_id, '') AS build, if(by_build, image, '') AS image_name, "          \
	"'' AS first_host, '' AS first_module, " TOTALS ", "                                      \
	"arraySort(groupUniqArrayIf(cityHash64(host), NOT by_build)) AS `hostMap.key`, "          \
	"arrayMap(each -> toUInt64(1), `hostMap.key`) AS `hostMap.batches` FROM %s.%s %s "        \
	"GROUP BY month, by_build, signature, " FLEET_FORMER ", build, image_name"

static const char *local_name(const struct fleet_server *server)
{
	return server->sharded ? FLEET_SUMMARY "_shard" : FLEET_SUMMARY;
}

/*
 * Where users have grants, a view runs with those of whoever inserts, unless it has a definer. A
 * daemon's user may have none but INSERT. *clause is NULL if the server cannot do with that.
 */
static int choose_security(const struct fleet_server *server, const char **clause,
			   struct error *error)
{
	AUTO_ANSWER answer = {};
	int result = fleet_ask(server->client, &answer, error,
			       "SELECT toUInt64(count()) FROM system.settings WHERE name = "
			       "'default_materialized_view_sql_security'");

	*clause = "DEFINER = CURRENT_USER SQL SECURITY DEFINER";
	if (result || answer_number(&answer))
		return result;
	result = fleet_ask(server->client, &answer, error,
			   "SELECT toUInt64(count()) FROM system.tables WHERE database = 'system' "
			   "AND name = 'grants'");
	*clause = answer_number(&answer) ? NULL : "";
	return result;
}

static int drop_month(const struct fleet_server *server, uint64_t month, struct error *error)
{
	return fleet_server_run(server, error, "ALTER TABLE %s.%s DROP PARTITION %" PRIu64,
				server->database, local_name(server), month);
}

/* A day at a time, which bounds the server's memory and the wait for each answer. */
static int fill_month(const struct fleet_server *server, uint64_t month, struct error *error)
{
	AUTO_ANSWER days = {};
	int result = drop_month(server, month, error);

	if (!result)
		result = fleet_ask(server->client, &days, error,
				   "SELECT DISTINCT toUInt64(intDiv(time_ns, %" PRIu64
				   ")) FROM %s.%s WHERE toYYYYMM(time) = %" PRIu64,
				   (uint64_t)NS_PER_DAY, server->database, server->table, month);
	while (!result && answer_has_row(&days)) {
		uint64_t start = answer_number(&days) * NS_PER_DAY;
		AUTO_FREE char *where = must_printf("WHERE toYYYYMM(time) = %" PRIu64
						    " AND time_ns BETWEEN %" PRIu64 " AND %" PRIu64,
						    month, start, start + (uint64_t)NS_PER_DAY - 1);

		result = fleet_server_run(server, error, "INSERT INTO %s.%s " SUMMARISE,
					  server->database, local_name(server), server->database,
					  server->table, where);
	}
	return result;
}

/* Until it has been filled once, all months count as out of step. */
static int fill(const struct fleet_server *server, struct error *error)
{
	const char *database = server->database, *name = local_name(server);
	AUTO_ANSWER months = {};
	bool filled = false;
	int result = fleet_server_has_column(server, name, SUMMARY_FILLED, &filled, error);

	if (!result)
		result = fleet_ask(server->client, &months, error,
				   "SELECT toUInt64(month) FROM (SELECT toYYYYMM(time) AS month, "
				   "toInt64(sum(count)) AS excess FROM %s.%s GROUP BY month UNION "
				   "ALL SELECT month, -toInt64(sum(crashes)) AS excess FROM %s.%s "
				   "WHERE " SUMMARY_SIGNATURES " GROUP BY month) GROUP BY month %s",
				   database, server->table, database, name,
				   filled ? "HAVING sum(excess) != 0" : "");
	if (!result && filled && answer_has_row(&months))
		result = fleet_server_run(server, error,
					  "ALTER TABLE %s.%s DROP COLUMN " SUMMARY_FILLED, database,
					  name);
	while (!result && answer_has_row(&months))
		result = fill_month(server, answer_number(&months), error);
	if (result)
		return result;
	return fleet_server_add_column(server, name, SUMMARY_FILLED, "UInt8 ALIAS 1", error);
}

/*
 * The key is not in the Distributed table that daemons insert into: 18.16 would fill it with zeroes
 * for a DEFAULT, and fail for a MATERIALIZED. So readers get at it through a table of their own.
 */
static int create_keys(const struct fleet_server *server, struct error *error)
{
	AUTO_FREE char *engine =
		server->sharded
			? must_printf("Distributed(%s, '%s', '%s')", server->cluster,
				      server->database, server->table)
			: must_printf("Merge('%s', '^%s$')", server->database, server->table);
	int result = fleet_server_add_column(server, server->table, FLEET_SIGNATURE_KEY,
					     server->sharded
						     ? "UInt64 DEFAULT cityHash64(signature)"
						     : "UInt64 MATERIALIZED cityHash64(signature)",
					     error);

	if (result)
		return result;
	return fleet_server_run(server, error,
				"CREATE TABLE IF NOT EXISTS %s." FLEET_KEYS
				" (time_ns UInt64, id String, count UInt64, " FLEET_SIGNATURE_KEY
				" UInt64) ENGINE = %s",
				server->database, engine);
}

int summary_create(const struct fleet_server *server, struct error *error)
{
	const char *database = server->database, *name = local_name(server), *security;
	int result = choose_security(server, &security, error);

	if (!result && !security)
		notice("%s gets no summary, so top is slower and expire forgets first appearances: "
		       "its views cannot have a definer, which came with ClickHouse 24.2",
		       clickhouse_name(server->client));
	if (result || !security)
		return result;
	result = fleet_server_run(
		server, error, "CREATE TABLE IF NOT EXISTS %s.%s (" COLUMNS ") ENGINE = " STORAGE,
		database, name);
	/* The view comes before the filling, so that no row falls between the two. */
	if (!result)
		result = fleet_server_run(server, error,
					  "CREATE MATERIALIZED VIEW IF NOT EXISTS %s." FLEET_SUMMARY
					  "_feed TO %s.%s %s AS " SUMMARISE,
					  database, database, name, security, database,
					  server->table, "");
	result = result ?: fill(server, error) ?: create_keys(server, error);
	if (result || !server->sharded)
		return result;
	return fleet_server_run(server, error,
				"CREATE TABLE IF NOT EXISTS %s." FLEET_SUMMARY " (" COLUMNS
				", " SUMMARY_FILLED " UInt8) ENGINE = Distributed(%s, '%s', '%s')",
				database, server->cluster, database, name);
}

int summary_expire(const struct fleet_server *server, unsigned int month, struct error *error)
{
	bool exists = false;
	int result = fleet_server_has_column(server, local_name(server), "month", &exists, error);

	if (result || !exists)
		return result;
	result = fleet_server_run(
		server, error,
		"INSERT INTO %s.%s SELECT toUInt32(0) AS month, toUInt8(0) AS by_build, "
		"signature, " FLEET_FORMER
		", argMin(build_id, first_ns) AS first_build, '' AS no_image, "
		"argMin(host, first_ns), argMin(module, first_ns), " TOTALS
		", emptyArrayUInt64() AS no_keys, emptyArrayUInt64() AS no_batches FROM %s.%s "
		"WHERE toYYYYMM(time) = %u GROUP BY signature, " FLEET_FORMER,
		server->database, local_name(server), server->database, server->table, month);
	return result ?: drop_month(server, month, error);
}
