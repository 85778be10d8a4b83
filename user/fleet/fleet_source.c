#include "fleet/fleet_source.h"

#include <inttypes.h>

#include "fleet/report_parser.h"
#include "fleet/table.h"
#include "fleet/top.h"

struct fleet_source {
	struct crash_source source;
	struct fleet_reader reader;
	struct report_parser *parser;
};

static struct fleet_source *downcast(struct crash_source *source)
{
	return (struct fleet_source *)source;
}

static int top(struct crash_source *source, const struct crash_filter *filter, size_t limit,
	       struct crash_groups *groups, struct error *error)
{
	return fleet_top(&downcast(source)->reader, filter, limit, groups, error);
}

static int trends(struct crash_source *source, const struct crash_filter *filter,
		  struct crash_groups *groups, struct error *error)
{
	struct fleet_reader *reader = &downcast(source)->reader;
	AUTO_FREE char *where = NULL;
	AUTO_ANSWER answer = {};
	AUTO_ARENA arena = {};
	int result =
		reader_read_history(reader, error) ?: reader_where(reader, filter, &where, error);

	if (!result)
		result = fleet_ask(reader->client, &answer, error,
				   "SELECT %s AS bug, toUInt64(intDiv(time_ns - %" PRIu64
				   ", %" PRIu64 ")) AS bucket, sum(count) FROM %s." FLEET_TABLE
				   " FINAL WHERE %s GROUP BY bug, bucket",
				   reader->group, groups->trend_start, groups->trend_step,
				   reader->database, where);
	while (answer_has_row(&answer)) {
		const char *signature = answer_text(&answer, &arena);
		uint64_t bucket = answer_number(&answer);

		crash_groups_count(groups, signature, bucket, answer_number(&answer));
	}
	return result ?: answer_check(&answer, error);
}

/* The labels' column follows these. */
#define CRASH_COLUMNS                                                                          \
	"kind, report, time_ns, first_ns, count, toUInt64(sample), id, signature, host, exe, " \
	"boot, unit, container, pod, module, build_id"

static void read_crash(struct report_parser *parser, struct fleet_answer *answer,
		       struct stored_crash *crash)
{
	struct snapshot *snapshot = &crash->snapshot;
	struct crash_meta *meta = &crash->meta;
	const char **labels[] = STORED_CRASH_LABELS(crash);
	const char *kind = answer_text(answer, &snapshot->arena);
	size_t size;
	const char *json = answer_bytes(answer, &size);

	if (!json || !report_parse(parser, json, size, crash))
		stored_crash_blank(crash, kind);
	snapshot->time = answer_number(answer);
	meta->first = answer_number(answer);
	meta->count = answer_number(answer);
	meta->sample = answer_number(answer);
	array_for_each(label, labels)
		**label = answer_text(answer, &snapshot->arena);
	json = answer_bytes(answer, &size);
	if (json)
		report_parse_labels(parser, json, size, crash);
	stored_crash_finish(crash);
}

/*
 * The first step goes through every row, and so reads few and narrow columns. The second fetches
 * the wide ones of the rows that are wanted, by their times, with which the table's key begins.
 */
static int list(struct crash_source *source, const struct crash_filter *filter, int limit,
		crash_visitor *visit, void *context, struct error *error)
{
	struct fleet_reader *reader = &downcast(source)->reader;
	AUTO_FREE char *where = NULL;
	AUTO_STRBUF times = {};
	AUTO_ANSWER answer = {};
	int count = 0, result = reader_where(reader, filter, &where, error);

	if (!result)
		result = fleet_ask(reader->client, &answer, error,
				   "SELECT time_ns FROM %s." FLEET_TABLE
				   " FINAL WHERE %s ORDER BY time_ns DESC LIMIT %d",
				   reader->database, where, limit);
	while (answer_has_row(&answer))
		sql_list_number(&times, answer_number(&answer));
	result = result ?: answer_check(&answer, error);
	if (result || !times.size)
		return result;
	result = fleet_ask(reader->client, &answer, error,
			   "SELECT " CRASH_COLUMNS ", %s FROM %s." FLEET_TABLE
			   " PREWHERE time_ns IN (%s) WHERE %s "
			   "ORDER BY time_ns DESC, id DESC LIMIT 1 BY time_ns, id",
			   reader->labels, reader->database, strbuf_string(&times), where);
	for (; !result && count < limit && answer_has_row(&answer); count++) {
		CLEANUP(stored_crash_deinit) struct stored_crash crash = {};

		read_crash(downcast(source)->parser, &answer, &crash);
		result = answer_check(&answer, error) ?: visit(context, &crash, error);
	}
	return result ?: count;
}

static int find_doubts(struct crash_source *source, const struct crash_filter *filter,
		       struct crash_doubts *doubts, struct error *error)
{
	return reader_doubts(&downcast(source)->reader, filter->since, doubts, error);
}

static void close_source(struct crash_source *source)
{
	reader_deinit(&downcast(source)->reader);
	free(downcast(source)->parser);
	free(source);
}

int fleet_source_open(const struct endpoint *endpoint, struct crash_source **source,
		      struct error *error)
{
	struct fleet_source *fleet = must_calloc(1, sizeof(*fleet));
	int result = report_parser_create(&fleet->parser, error)
			     ?: reader_init(&fleet->reader, endpoint, error);

	if (result) {
		close_source(&fleet->source);
		return result;
	}
	fleet->source = (struct crash_source){ .name = clickhouse_name(fleet->reader.client),
					       .top = top,
					       .trends = trends,
					       .list = list,
					       .doubts = find_doubts,
					       .close = close_source };
	*source = &fleet->source;
	return 0;
}
