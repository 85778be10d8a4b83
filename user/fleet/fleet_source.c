/*
 * Each question takes two steps. The first goes through every row, and so reads few and narrow
 * columns; FINAL makes it count a row that was sent twice once. The second fetches the wide columns
 * of the few rows that are wanted, by their times, with which the table's key begins.
 */
#include "fleet/fleet_source.h"

#include <inttypes.h>

#include "base/map.h"
#include "fleet/report_parser.h"
#include "fleet/table.h"
#include "store/archive.h"

#define GROUPS_A_QUERY 2000 /* a query may have 256 KiB */

struct fleet_source {
	struct crash_source source;
	struct clickhouse *client;
	struct report_parser *parser;
	char *table;
	struct lineage lineage; /* read when it is first needed */
	struct strbuf group;	/* and with it, an expression for the signature of a row's group */
};

static const struct sql_dialect dialect = {
	"time_ns",
	"substring($, 1, length(?)) = ?",
	"substring(reverse($), 1, length(?)) = reverse(?)",
	clickhouse_quote,
};

/* Rows in the format RowBinary, whose columns are all UInt64 or String. */
struct answer {
	struct strbuf bytes;
	struct archive archive;
};

#define AUTO_ANSWER CLEANUP(free_pointer) struct answer /* bytes.data comes first */

#define ASK(fleet, answer, error, sql, ...)                                                     \
	({                                                                                      \
		int asked = clickhouse_query((fleet)->client, &(answer)->bytes, error,          \
					     sql " FORMAT RowBinary", __VA_ARGS__);             \
		(answer)->archive.in = cursor_over((answer)->bytes.data, (answer)->bytes.size); \
		asked;                                                                          \
	})

static bool has_row(const struct answer *answer)
{
	return answer->archive.in.left && !answer->archive.in.failed;
}

static uint64_t take_number(struct answer *answer)
{
	return cursor_uint(&answer->archive.in, sizeof(uint64_t));
}

static const char *take_bytes(struct answer *answer, size_t *size)
{
	*size = archive_count(&answer->archive, 0);
	return cursor_take(&answer->archive.in, *size);
}

/* The table has "" for what is not known. */
static const char *take_text(struct answer *answer, struct arena *arena)
{
	size_t size;
	const char *bytes = take_bytes(answer, &size);

	return bytes && size ? arena_copy(arena, bytes, size) : NULL;
}

static int check_answer(struct fleet_source *fleet, const struct answer *answer,
			struct error *error)
{
	return answer->archive.in.failed ? clickhouse_wrong_answer(fleet->client, error) : 0;
}

static void write_group_expression(struct fleet_source *fleet)
{
	AUTO_STRBUF formers = {};
	AUTO_STRBUF heirs = {};

	vec_for_each(each, &fleet->lineage.successions) {
		if (!each->is_heir)
			continue;
		strbuf_puts(&formers, formers.size ? "," : "");
		clickhouse_quote(&formers, each->former);
		strbuf_puts(&heirs, heirs.size ? "," : "");
		clickhouse_quote(&heirs, each->signature);
	}
	if (heirs.size)
		strbuf_printf(&fleet->group, "transform(signature, [%s], [%s])",
			      strbuf_string(&formers), strbuf_string(&heirs));
	else
		strbuf_puts(&fleet->group, "signature");
}

static int read_lineage(struct fleet_source *fleet, struct error *error)
{
	AUTO_ANSWER answer = {};
	AUTO_ARENA arena = {};
	int result;

	if (fleet->lineage.finished)
		return 0;
	result = ASK(fleet, &answer, error, "SELECT DISTINCT signature, " FLEET_FORMER " FROM %s",
		     fleet->table);
	/* Until `crashes init` has added that column, it is only in the reports. */
	if (result && strstr(error->message, FLEET_FORMER)) {
		answer.bytes.size = 0;
		result = ASK(fleet, &answer, error,
			     "SELECT DISTINCT signature, " FLEET_FORMER_IN_REPORT " FROM %s",
			     fleet->table);
	}
	while (!result && has_row(&answer)) {
		const char *signature = take_text(&answer, &arena) ?: "";

		lineage_add(&fleet->lineage, signature, take_text(&answer, &arena));
	}
	lineage_finish(&fleet->lineage);
	write_group_expression(fleet);
	return result ?: check_answer(fleet, &answer, error);
}

static void list_time(struct strbuf *list, uint64_t time)
{
	strbuf_printf(list, "%s%" PRIu64, list->size ? "," : "", time);
}

/* As many groups as one query can ask about. */
struct some_groups {
	struct map by_signature;
	struct map by_former; /* the same, by the signatures that they are heirs to */
	struct arena *arena;
};

static struct crash_group *take_group(struct answer *answer, const struct some_groups *some)
{
	size_t size;
	const char *signature = take_bytes(answer, &size);

	if (!signature)
		return NULL;
	return map_get(&some->by_signature, signature, size)
		       ?: map_get(&some->by_former, signature, size);
}

/* With a filter, a signature's earliest crash may be one that did not match. */
static int find_earliest(struct fleet_source *fleet, const struct some_groups *some,
			 struct error *error)
{
	AUTO_STRBUF signatures = {};
	AUTO_ANSWER answer = {};
	int result;

	map_for_each(entry, &some->by_signature) {
		strbuf_puts(&signatures, signatures.size ? "," : "");
		clickhouse_quote(&signatures, ((struct crash_group *)entry->value)->signature);
	}
	result = ASK(fleet, &answer, error,
		     "SELECT %s AS bug, argMin(time_ns, first_ns) FROM %s WHERE bug IN (%s) "
		     "GROUP BY bug",
		     strbuf_string(&fleet->group), fleet->table, strbuf_string(&signatures));
	while (has_row(&answer)) {
		struct crash_group *group = take_group(&answer, some);
		uint64_t time = take_number(&answer);

		if (group)
			group->earliest.time = time;
	}
	return result ?: check_answer(fleet, &answer, error);
}

/* On entry, earliest.time is the key of the row that has the earliest crash. */
static int read_members(struct fleet_source *fleet, const struct some_groups *some,
			struct error *error)
{
	AUTO_STRBUF times = {};
	AUTO_ANSWER answer = {};
	int result;

	map_for_each(entry, &some->by_signature) {
		list_time(&times, ((struct crash_group *)entry->value)->last);
		list_time(&times, ((struct crash_group *)entry->value)->earliest.time);
	}
	result = ASK(fleet, &answer, error,
		     "SELECT signature, time_ns, first_ns, id, host, kind, exe, unit, function, "
		     "module, build_id FROM %s PREWHERE time_ns IN (%s)",
		     fleet->table, strbuf_string(&times));
	while (has_row(&answer)) {
		struct crash_group *group = take_group(&answer, some);
		uint64_t time = take_number(&answer);
		struct group_member member = { take_number(&answer) };
		const char **labels[] = GROUP_MEMBER_LABELS(&member);

		array_for_each(label, labels)
			**label = take_text(&answer, some->arena);
		if (group && time == group->last)
			group->newest = member;
		if (group && time == group->earliest.time)
			group->earliest = member;
	}
	return result ?: check_answer(fleet, &answer, error);
}

static int describe_groups(struct fleet_source *fleet, const struct crash_filter *filter,
			   struct crash_groups *all, size_t start, struct error *error)
{
	struct some_groups some = { .arena = &all->arena };
	int result = 0;

	for (size_t i = start; i < MIN(all->groups.count, start + GROUPS_A_QUERY); i++) {
		struct crash_group *group = &all->groups.items[i];

		map_put(&some.by_signature, group->signature, strlen(group->signature), group);
	}
	vec_for_each(each, &fleet->lineage.successions) {
		void *heir = map_get(&some.by_signature, each->signature, strlen(each->signature));

		if (heir && each->is_heir)
			map_put(&some.by_former, each->former, strlen(each->former), heir);
	}
	if (filter->signature || filter->since || filter->exe || filter->unit || filter->host ||
	    filter->kind || filter->pod || filter->container || filter->id)
		result = find_earliest(fleet, &some, error);
	result = result ?: read_members(fleet, &some, error);
	map_deinit(&some.by_signature);
	map_deinit(&some.by_former);
	return result;
}

static int top(struct crash_source *source, const struct crash_filter *filter, size_t limit,
	       struct crash_groups *groups, struct error *error)
{
	struct fleet_source *fleet = (struct fleet_source *)source;
	int result = read_lineage(fleet, error);
	AUTO_FREE char *where = crash_filter_to_sql(filter, &dialect, &fleet->lineage);
	AUTO_ANSWER answer = {};

	if (result)
		return result;
	result = ASK(fleet, &answer, error,
		     "SELECT %s AS bug, sum(count) AS crashes, uniqExact(cityHash64(host)), "
		     "min(first_ns), max(time_ns) AS latest, argMin(time_ns, first_ns) "
		     "FROM %s FINAL WHERE %s GROUP BY bug "
		     "ORDER BY crashes DESC, latest DESC, bug",
		     strbuf_string(&fleet->group), fleet->table, where);
	while (has_row(&answer)) {
		struct crash_group group = { take_text(&answer, &groups->arena) ?: "" };
		uint64_t *numbers[] = { &group.count, &group.hosts, &group.first, &group.last,
					&group.earliest.time };

		array_for_each(number, numbers)
			**number = take_number(&answer);
		groups->all_crashes += group.count;
		if (groups->all_groups++ < limit)
			vec_push(&groups->groups, group);
	}
	result = result ?: check_answer(fleet, &answer, error);
	for (size_t i = 0; !result && i < groups->groups.count; i += GROUPS_A_QUERY)
		result = describe_groups(fleet, filter, groups, i, error);
	return result;
}

static int trends(struct crash_source *source, const struct crash_filter *filter,
		  struct crash_groups *groups, struct error *error)
{
	struct fleet_source *fleet = (struct fleet_source *)source;
	AUTO_FREE char *where = crash_filter_to_sql(filter, &dialect, &fleet->lineage);
	AUTO_ANSWER answer = {};
	AUTO_ARENA arena = {};
	int result = ASK(fleet, &answer, error,
			 "SELECT %s AS bug, toUInt64(intDiv(time_ns - %" PRIu64 ", %" PRIu64
			 ")) AS bucket, sum(count) FROM %s FINAL WHERE %s GROUP BY bug, bucket",
			 strbuf_string(&fleet->group), groups->trend_start, groups->trend_step,
			 fleet->table, where);

	while (has_row(&answer)) {
		const char *signature = take_text(&answer, &arena);
		uint64_t bucket = take_number(&answer);

		crash_groups_count(groups, signature, bucket, take_number(&answer));
	}
	return result ?: check_answer(fleet, &answer, error);
}

#define CRASH_COLUMNS                                                                          \
	"kind, report, time_ns, first_ns, count, toUInt64(sample), id, signature, host, exe, " \
	"boot, unit, container, pod, module, build_id"

static void read_crash(struct fleet_source *fleet, struct answer *answer,
		       struct stored_crash *crash)
{
	struct snapshot *snapshot = &crash->snapshot;
	struct crash_meta *meta = &crash->meta;
	const char **labels[] = STORED_CRASH_LABELS(crash);
	const char *kind = take_text(answer, &snapshot->arena);
	size_t size;
	const char *record = take_bytes(answer, &size);

	if (!record || !report_parse(fleet->parser, record, size, crash))
		stored_crash_blank(crash, kind);
	snapshot->time = take_number(answer);
	meta->first = take_number(answer);
	meta->count = take_number(answer);
	meta->sample = take_number(answer);
	array_for_each(label, labels)
		**label = take_text(answer, &snapshot->arena);
	stored_crash_finish(crash);
}

static int list(struct crash_source *source, const struct crash_filter *filter, int limit,
		crash_visitor *visit, void *context, struct error *error)
{
	struct fleet_source *fleet = (struct fleet_source *)source;
	int result = filter->signature ? read_lineage(fleet, error) : 0;
	AUTO_FREE char *where = crash_filter_to_sql(filter, &dialect, &fleet->lineage);
	AUTO_STRBUF times = {};
	AUTO_ANSWER answer = {};
	int count = 0;

	if (result)
		return result;
	result = ASK(fleet, &answer, error,
		     "SELECT time_ns FROM %s FINAL WHERE %s ORDER BY time_ns DESC LIMIT %d",
		     fleet->table, where, limit);
	while (has_row(&answer))
		list_time(&times, take_number(&answer));
	result = result ?: check_answer(fleet, &answer, error);
	if (result || !times.size)
		return result;
	result = ASK(fleet, &answer, error,
		     "SELECT " CRASH_COLUMNS " FROM %s PREWHERE time_ns IN (%s) WHERE %s "
		     "ORDER BY time_ns DESC, id DESC LIMIT 1 BY time_ns, id",
		     fleet->table, strbuf_string(&times), where);
	for (; !result && count < limit && has_row(&answer); count++) {
		CLEANUP(stored_crash_deinit) struct stored_crash crash = {};

		read_crash(fleet, &answer, &crash);
		result = check_answer(fleet, &answer, error) ?: visit(context, &crash, error);
	}
	return result ?: count;
}

static void close_source(struct crash_source *source)
{
	struct fleet_source *fleet = (struct fleet_source *)source;

	clickhouse_destroy(fleet->client);
	free(fleet->parser);
	free(fleet->table);
	lineage_deinit(&fleet->lineage);
	strbuf_deinit(&fleet->group);
	free(fleet);
}

int fleet_source_open(const struct endpoint *endpoint, struct crash_source **source,
		      struct error *error)
{
	struct fleet_source *fleet = must_calloc(1, sizeof(*fleet));
	int result = clickhouse_create(endpoint, NULL, &fleet->client, error)
			     ?: report_parser_create(&fleet->parser, error) ?: clickhouse_ping(fleet->client, error);

	if (result) {
		close_source(&fleet->source);
		return result;
	}
	fleet->table = must_printf("%s." FLEET_TABLE, clickhouse_database(fleet->client));
	fleet->source = (struct crash_source){ clickhouse_name(fleet->client), top, trends, list,
					       close_source };
	*source = &fleet->source;
	return 0;
}
