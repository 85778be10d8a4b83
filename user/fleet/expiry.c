#include "fleet/expiry.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "fleet/answer.h"
#include "fleet/summary.h"

static int list_months(struct clickhouse *client, const char *table, uint64_t until,
		       struct fleet_answer *months, struct error *error)
{
	return fleet_ask(client, months, error,
			 "SELECT toUInt64(toYYYYMM(time)) AS month, toUInt64(count()) FROM %s.%s "
			 "WHERE toYYYYMM(time) < toYYYYMM(toDateTime(%" PRIu64 ")) "
			 "GROUP BY month ORDER BY month",
			 clickhouse_database(client), table, (uint64_t)(until / NS_PER_SECOND));
}

/* Without its summary, a table would lose its first appearances for good. */
static int check_initialised(const struct fleet_server *server, struct error *error)
{
	bool current = false;
	int result = fleet_server_has_column(server, server->table, FLEET_IMAGE, &current, error);

	if (result || current)
		return result;
	error_set(error, ENOENT, "%s has no table %s.%s of this release",
		  clickhouse_name(server->client), server->database, server->table);
	error_hint(error, "check --database, or first run: faulttrace crashes init");
	return -ENOENT;
}

int fleet_expire(struct clickhouse *client, uint64_t until, bool dry_run, expired_month_vec *months,
		 struct error *error)
{
	struct fleet_server server;
	AUTO_ANSWER answer = {};
	int result = fleet_server_find(client, &server, error) ?: check_initialised(&server, error);

	result = result ?: list_months(client, server.table, until, &answer, error);
	while (!result && answer_has_row(&answer)) {
		struct expired_month old = { .month = answer_number(&answer) };

		old.rows = answer_number(&answer);
		result = answer_check(&answer, error);
		if (!result && !dry_run)
			result = summary_expire(&server, old.month, error)
					 ?: fleet_server_run(&server, error,
							     "ALTER TABLE %s.%s DROP PARTITION %u",
							     server.database, server.table,
							     old.month);
		if (!result)
			vec_push(months, old);
	}
	return result;
}

int fleet_expiry_verify(struct clickhouse *client, uint64_t until, struct error *error)
{
	AUTO_ANSWER answer = {};
	int result = list_months(client, FLEET_TABLE, until, &answer, error);
	uint64_t rows = 0;

	while (answer_has_row(&answer)) {
		answer_number(&answer);
		rows += answer_number(&answer);
	}
	if (result || !rows)
		return result;
	error_set(error, EAGAIN, "the fleet still has %" PRIu64 " row%s of such months", rows,
		  plural(rows));
	error_hint(error, "run this again, with a --fleet URL for every server of the cluster");
	return -EAGAIN;
}
