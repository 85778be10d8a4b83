/* One server's own tables, for the commands that change them. */
#pragma once

#include "fleet/clickhouse.h"

struct fleet_server {
	struct clickhouse *client;
	const char *database;
	const char *table; /* the one that holds this server's crashes */
	bool has_table, sharded;
	const char *cluster; /* its name as a literal, while tables are created */
};

/* Looks at what the server has. One with no table is taken to be by itself. */
int fleet_server_find(struct clickhouse *client, struct fleet_server *server, struct error *error);
void fleet_server_set_sharded(struct fleet_server *server, bool sharded);

/* For a statement with no answer. */
int fleet_server_run(const struct fleet_server *server, struct error *error, const char *format,
		     ...) PRINTF_LIKE(3);
int fleet_server_has_column(const struct fleet_server *server, const char *table,
			    const char *column, bool *has, struct error *error);
/* Unless the table has it. */
int fleet_server_add_column(const struct fleet_server *server, const char *table,
			    const char *column, const char *definition, struct error *error);
