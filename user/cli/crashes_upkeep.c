#include "cli/crashes_upkeep.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "fleet/expiry.h"
#include "fleet/table.h"
#include "model/dates.h"

/* After the last server, a step checks that none was left out. */
typedef int server_step(const struct upkeep *upkeep, struct clickhouse *client, bool last,
			struct error *error);

static int on_each_server(const struct upkeep *upkeep, server_step *step, struct error *error)
{
	vec_for_each(url, upkeep->urls) {
		struct endpoint endpoint = upkeep->endpoint;
		struct clickhouse *client = NULL;
		int result;

		endpoint.url = *url;
		result = clickhouse_create(&endpoint, NULL, &client, error)
				 ?: step(upkeep, client, url == vec_last(upkeep->urls), error);
		clickhouse_destroy(client);
		if (result)
			return result;
	}
	return 0;
}

static int init_shard(const struct upkeep *upkeep, struct clickhouse *client, bool last,
		      struct error *error)
{
	return fleet_table_create(client, upkeep->cluster, FLEET_OWN_TABLE, error);
}

static int init_server(const struct upkeep *upkeep, struct clickhouse *client, bool last,
		       struct error *error)
{
	int result = fleet_table_create(client, upkeep->cluster, FLEET_ALL_TABLES, error);

	if (!result)
		printf("%s has %s." FLEET_TABLE "\n", clickhouse_name(client),
		       clickhouse_database(client));
	if (!result && last) {
		result = fleet_table_verify(client, error);
		error->hints[0] = '\0';
		error_hint(error, "give a --fleet URL for every server of the cluster");
	}
	return result;
}

int upkeep_init(const struct upkeep *upkeep, struct error *error)
{
	/* Inserts fail while a Distributed table has a column that one of its shards lacks. */
	int result = upkeep->urls->count > 1 ? on_each_server(upkeep, init_shard, error) : 0;

	return result ?: on_each_server(upkeep, init_server, error);
}

static int expire_server(const struct upkeep *upkeep, struct clickhouse *client, bool last,
			 struct error *error)
{
	AUTO_VEC expired_month_vec months = {};
	int result = fleet_expire(client, upkeep->until, upkeep->dry_run, &months, error);

	vec_for_each(each, &months)
		printf("%s: %s %04u-%02u, with %" PRIu64 " row%s\n", clickhouse_name(client),
		       upkeep->dry_run ? "would drop" : "dropped", each->month / 100,
		       each->month % 100, each->rows, plural(each->rows));
	if (!result && !months.count)
		printf("%s: has no month that ends before %s\n", clickhouse_name(client),
		       date_text(upkeep->until, true).text);
	if (result || !last || upkeep->dry_run)
		return result;
	return fleet_expiry_verify(client, upkeep->until, error);
}

int upkeep_expire(const struct upkeep *upkeep, struct error *error)
{
	return on_each_server(upkeep, expire_server, error);
}
