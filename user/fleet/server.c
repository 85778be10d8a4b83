#include "fleet/server.h"

#include "base/text.h"
#include "fleet/table.h"

void fleet_server_set_sharded(struct fleet_server *server, bool sharded)
{
	server->sharded = sharded;
	server->table = sharded ? FLEET_TABLE "_shard" : FLEET_TABLE;
}

int fleet_server_find(struct clickhouse *client, struct fleet_server *server, struct error *error)
{
	AUTO_STRBUF engine = {};
	int result = clickhouse_ping(client, error);

	*server =
		(struct fleet_server){ .client = client, .database = clickhouse_database(client) };
	if (!result)
		result = clickhouse_query(client, &engine, error,
					  "SELECT engine FROM system.tables WHERE database = "
					  "'%s' AND name = '" FLEET_TABLE "'",
					  server->database);
	server->has_table = engine.size;
	fleet_server_set_sharded(server, starts_with(strbuf_string(&engine), "Distributed"));
	return result;
}

int fleet_server_run(const struct fleet_server *server, struct error *error, const char *format,
		     ...)
{
	AUTO_FREE char *sql = FORMAT_ARGUMENTS(format);
	AUTO_STRBUF answer = {};

	return clickhouse_query(server->client, &answer, error, "%s", sql);
}

int fleet_server_has_column(const struct fleet_server *server, const char *table,
			    const char *column, bool *has, struct error *error)
{
	AUTO_STRBUF answer = {};
	int result = clickhouse_query(server->client, &answer, error,
				      "SELECT name FROM system.columns WHERE database = '%s' AND "
				      "table = '%s' AND name = '%s'",
				      server->database, table, column);

	*has = answer.size;
	return result;
}

/* 18.16 has no ADD COLUMN IF NOT EXISTS. */
int fleet_server_add_column(const struct fleet_server *server, const char *table,
			    const char *column, const char *definition, struct error *error)
{
	bool has;
	int result = fleet_server_has_column(server, table, column, &has, error);

	if (result || has)
		return result;
	return fleet_server_run(server, error, "ALTER TABLE %s.%s ADD COLUMN %s %s",
				server->database, table, column, definition);
}
