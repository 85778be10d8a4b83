#include "fleet/reader.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "fleet/summary.h"
#include "model/records_json.h"

#define EARLIEST "finalizeAggregation(earliest)"

/* Asks for no rows, but of every shard. A table that lacks a column has its value in the reports.
 */
static int choose_columns(struct fleet_reader *reader, struct error *error)
{
	const struct {
		const char **chosen, *column, *in_report;
	} added[] = {
		{ &reader->labels, FLEET_LABELS, FLEET_LABELS_IN_REPORT },
		{ &reader->image, FLEET_IMAGE, FLEET_IMAGE_IN_REPORT },
		{ &reader->former, FLEET_FORMER, FLEET_FORMER_IN_REPORT },
	};
	AUTO_ANSWER answer = {};
	bool current = !fleet_ask(reader->client, &answer, error,
				  "SELECT " FLEET_LABELS ", " FLEET_IMAGE ", " FLEET_FORMER
				  " FROM %s." FLEET_TABLE " WHERE time_ns = 0",
				  reader->database);

	array_for_each(each, added) {
		int result =
			current ? 0
				: fleet_ask(reader->client, &answer, error,
					    "SELECT %s FROM %s." FLEET_TABLE " WHERE time_ns = 0",
					    each->column, reader->database);

		if (result && !strstr(error->message, each->column))
			return result;
		*each->chosen = result ? each->in_report : each->column;
	}
	return 0;
}

int reader_init(struct fleet_reader *reader, const struct endpoint *endpoint, struct error *error)
{
	int result = clickhouse_create(endpoint, NULL, &reader->client, error)
			     ?: clickhouse_ping(reader->client, error);

	reader->endpoint = *endpoint;
	reader->database = clickhouse_database(reader->client);
	return result ?: choose_columns(reader, error);
}

void reader_deinit(struct fleet_reader *reader)
{
	clickhouse_destroy(reader->client);
	map_deinit(&reader->by_signature);
	map_deinit(&reader->by_key);
	lineage_deinit(&reader->lineage);
	arena_deinit(&reader->arena);
}

struct signature_history *reader_history(const struct fleet_reader *reader, const char *signature)
{
	return map_get(&reader->by_signature, signature, strlen(signature));
}

static void take_if_earlier(struct signature_history *history,
			    const struct signature_history *other)
{
	if (other->earliest.time >= history->earliest.time)
		return;
	history->earliest = other->earliest;
	history->first_host = other->first_host;
	history->first_module = other->first_module;
	history->first_build_id = other->first_build_id;
}

static struct signature_history *add_history(struct fleet_reader *reader, const char *signature,
					     uint64_t key)
{
	struct signature_history *history = arena_alloc(&reader->arena, sizeof(*history));

	*history = (struct signature_history){ .signature = signature,
					       .group = history,
					       .earliest.time = UINT64_MAX,
					       .earliest_kept.time = UINT64_MAX };
	map_put(&reader->by_signature, signature, strlen(signature), history);
	map_put(&reader->by_key, KEY(key), history);
	return history;
}

/* A signature has a row for each former one, and another if some of those crashes have expired. */
static void read_history_row(struct fleet_reader *reader, struct fleet_answer *answer,
			     struct map *pairs)
{
	struct arena *arena = &reader->arena;
	const char *signature = answer_text(answer, arena) ?: "";
	const char *former = answer_text(answer, arena);
	uint64_t key = answer_number(answer), summed = answer_number(answer);
	struct signature_history row = {}, *history;
	AUTO_FREE char *pair = must_printf("%s %s", signature, former ?: "");

	row.earliest.time = answer_number(answer);
	row.earliest.row = answer_number(answer);
	row.first_host = answer_text(answer, arena);
	row.first_module = answer_text(answer, arena);
	row.first_build_id = answer_text(answer, arena);
	history = reader_history(reader, signature) ?: add_history(reader, signature, key);
	take_if_earlier(history, &row);
	history->summed += summed;
	if (summed && row.earliest.time < history->earliest_kept.time)
		history->earliest_kept = row.earliest;
	if (!map_get(pairs, pair, strlen(pair)))
		lineage_add(&reader->lineage, signature, former);
	map_put(pairs, pair, strlen(pair), history);
}

static void join_heirs(struct fleet_reader *reader)
{
	AUTO_STRBUF formers = {};
	AUTO_STRBUF heirs = {};

	vec_for_each(each, &reader->lineage.successions) {
		struct signature_history *former = reader_history(reader, each->former);

		if (!each->is_heir)
			continue;
		former->group = reader_history(reader, each->signature);
		take_if_earlier(former->group, former);
		sql_list_text(&formers, each->former);
		sql_list_text(&heirs, each->signature);
	}
	reader->group = heirs.size
				? arena_printf(&reader->arena, "transform(signature, [%s], [%s])",
					       strbuf_string(&formers), strbuf_string(&heirs))
				: "signature";
}

int reader_read_history(struct fleet_reader *reader, struct error *error)
{
	AUTO_ANSWER answer = {};
	AUTO_MAP pairs = {};
	int result;

	if (reader->lineage.finished)
		return 0;
	result = fleet_ask(
		reader->client, &answer, error,
		"SELECT signature, " FLEET_FORMER ", cityHash64(signature), sumIf(crashes, kept), "
		"min(" EARLIEST "), argMin(finalizeAggregation(earliest_row), " EARLIEST "), "
		"argMin(first_host, " EARLIEST "), argMin(first_module, " EARLIEST "), "
		"argMin(build, " EARLIEST ") FROM %s." FLEET_SUMMARY
		" WHERE by_build = 0 AND " SUMMARY_FILLED " GROUP BY signature, " FLEET_FORMER
		", month != 0 AS kept",
		reader->database);
	reader->has_summary = !result;
	if (result == -EACCES)
		notice("this user may not read %s." FLEET_SUMMARY
		       ", so expired crashes do not count "
		       "as first appearances",
		       reader->database);
	/* Whatever keeps us from the summary, the crashes give the answer or the error. */
	if (!reader->has_summary)
		result = fleet_ask(reader->client, &answer, error,
				   "SELECT signature, %s AS former, cityHash64(signature), "
				   "toUInt64(0), min(first_ns), argMin(time_ns, first_ns), "
				   "'' AS a, '' AS b, '' AS c FROM %s." FLEET_TABLE
				   " GROUP BY signature, former",
				   reader->former, reader->database);
	while (answer_has_row(&answer))
		read_history_row(reader, &answer, &pairs);
	result = result ?: answer_check(&answer, error);
	if (result)
		return result;
	lineage_finish(&reader->lineage);
	join_heirs(reader);
	return 0;
}

static bool is_old(const struct fleet_reader *reader, const char *signature, uint64_t since)
{
	const struct signature_history *history = reader_history(reader, signature);

	return history && history->group->earliest.time < since;
}

/* There may be more old signatures than a query has room for, so the server lists them. */
static void require_new(const struct fleet_reader *reader, uint64_t since, struct strbuf *sql)
{
	AUTO_STRBUF relatives = {};

	strbuf_printf(
		sql,
		" AND signature GLOBAL NOT IN (SELECT DISTINCT signature FROM %s.%s < %" PRIu64 ")",
		reader->database,
		reader->has_summary ? FLEET_SUMMARY " WHERE by_build = 0 AND " EARLIEST
				    : FLEET_TABLE " WHERE first_ns",
		since);
	/* While a fleet is upgraded, either of a pair may be seen first. Only the other is needed.
	 */
	vec_for_each(each, &reader->lineage.successions) {
		const struct signature_history *former = reader_history(reader, each->former);

		if (each->is_heir && is_old(reader, each->signature, since))
			sql_list_text(&relatives, former->earliest.time < since ? each->signature
										: each->former);
	}
	if (relatives.size)
		strbuf_printf(sql, " AND signature NOT IN (%s)", strbuf_string(&relatives));
}

/* `labels` is an object as our writer writes it, in which no string has a bare quote. */
static void put_label_test(struct strbuf *sql, const char *column, const struct crash_label *label)
{
	AUTO_STRBUF member = {};

	strbuf_putc(&member, '{');
	label_to_json(&member, label);
	strbuf_printf(sql, "position(concat(',', substring(%s, 2)), ", column);
	member.data[0] = ',';
	clickhouse_quote(sql, strbuf_string(&member));
	strbuf_puts(sql, ") > 0");
}

int reader_where(struct fleet_reader *reader, const struct crash_filter *filter, char **where,
		 struct error *error)
{
	const struct sql_dialect dialect = {
		.time_column = "time_ns",
		.prefix_test = "substring($, 1, length(?)) = ?",
		.suffix_test = "substring(reverse($), 1, length(?)) = reverse(?)",
		.quote = clickhouse_quote,
		.labels = reader->labels,
		.label_test = put_label_test,
	};
	int result = filter->signature || filter->only_new ? reader_read_history(reader, error) : 0;
	AUTO_FREE char *common = crash_filter_to_sql(filter, &dialect, &reader->lineage);
	AUTO_STRBUF more = {};

	if (!result && filter->only_new)
		require_new(reader, filter->since, &more);
	*where = must_printf("%s%s", common, strbuf_string(&more));
	return result;
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int reader_doubts(struct fleet_reader *reader, uint64_t since, struct crash_doubts *doubts,
		  struct error *error)
{
	int result = reader_read_history(reader, error);
	AUTO_MAP listed = {};

	doubts->no_past = true;
	map_for_each(entry, &reader->by_signature)
		doubts->no_past &=
			((struct signature_history *)entry->value)->earliest.time >= since;
	vec_for_each(each, &reader->lineage.successions) {
		const char *signature = each->signature;

		if (!is_old(reader, each->former, since) || is_old(reader, signature, since) ||
		    map_get(&listed, signature, strlen(signature)))
			continue;
		map_put(&listed, signature, strlen(signature), &listed);
		vec_push(&doubts->splits, arena_strdup(&doubts->arena, signature));
	}
	vec_sort(&doubts->splits, by_text);
	return result;
}
