#include "export/clickhouse_exporter.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "fleet/table.h"

struct clickhouse_exporter {
	struct exporter exporter;
	struct clickhouse *client;
	unsigned int include;
};

static struct clickhouse_exporter *downcast(struct exporter *exporter)
{
	return (struct clickhouse_exporter *)exporter;
}

static void encode(struct exporter *exporter, const struct stored_crash *crash, bool first_of_group,
		   struct strbuf *text)
{
	fleet_table_row(text, crash, downcast(exporter)->include);
}

/* It asks by time, because the table's key begins with that. */
static int look_up(struct clickhouse *client, struct export_item *items, size_t count,
		   struct error *error)
{
	AUTO_STRBUF times = {};
	AUTO_STRBUF ids = {};
	int result;

	for (size_t i = 0; i < count; i++)
		strbuf_printf(&times, "%s%" PRIu64, i ? "," : "", items[i].time);
	result = clickhouse_query(client, &ids, error,
				  "SELECT DISTINCT id FROM %s." FLEET_TABLE
				  " WHERE time_ns IN (%s) FORMAT TabSeparated",
				  clickhouse_database(client), strbuf_string(&times));
	for (char *rest = strbuf_string(&ids), *id; (id = strsep(&rest, "\n"));)
		for (size_t i = 0; i < count; i++)
			items[i].delivered |= streq(items[i].id, id);
	return result;
}

static int find_rows(struct exporter *exporter, struct export_item *items, size_t count,
		     struct error *error)
{
	int result = look_up(downcast(exporter)->client, items, count, error);

	/* For a user who may only insert, the table's key still removes duplicates. */
	return result == -EACCES || result == -EPERM ? 0 : result;
}

/* For an insert whose answer may have come from a proxy that never passed it on. */
static int confirm(struct clickhouse *client, struct export_item *items, size_t count,
		   struct error *error)
{
	int result = look_up(client, items, count, error);

	/* A refusal in ClickHouse's own words shows that requests do reach it. */
	if (result)
		return result == -EACCES ? 0 : -EIO;
	for (size_t i = 0; i < count; i++) {
		if (items[i].delivered)
			continue;
		error_set(error, EIO, "%s answered an insert with 200, but does not have the rows",
			  clickhouse_name(client));
		error_hint(
			error,
			"check that the URL leads to ClickHouse, and not to a proxy's own answer");
		return -EIO;
	}
	return 0;
}

static enum export_reply send_rows(struct exporter *exporter, struct export_item *items,
				   size_t count, struct error *error)
{
	struct clickhouse *client = downcast(exporter)->client;
	AUTO_STRBUF rows = {};
	bool acknowledged;
	int result;

	for (size_t i = 0; i < count; i++)
		strbuf_puts(&rows, items[i].text);
	result = clickhouse_insert(client, FLEET_TABLE, strbuf_string(&rows), &acknowledged, error);
	if (!result && !acknowledged)
		result = confirm(client, items, count, error);
	return !result ? EXPORT_ACCEPTED : result == -EBADMSG ? EXPORT_REFUSED : EXPORT_RETRY;
}

static void destroy(struct exporter *exporter)
{
	clickhouse_destroy(downcast(exporter)->client);
	free(exporter);
}

int clickhouse_exporter_create(const struct destination *settings, struct exporter **exporter,
			       struct error *error)
{
	struct clickhouse_exporter *e = must_calloc(1, sizeof(*e));
	int result =
		clickhouse_create(&settings->server, &e->exporter.cancelled, &e->client, error);

	e->include = settings->include;
	e->exporter = (struct exporter){ .destination = clickhouse_name(e->client),
					 .encode = encode,
					 .send = send_rows,
					 .find = find_rows,
					 .destroy = destroy };
	if (result)
		destroy(&e->exporter);
	else
		*exporter = &e->exporter;
	return result;
}
