#include "fleet/top.h"

#include <inttypes.h>

#include "base/background.h"
#include "fleet/summary.h"

#define GROUPS_A_QUERY 2000 /* a query may have 256 KiB */
/* Up to here it is faster to gather all hosts and count them once. It takes 8 bytes for each. */
#define MAX_GATHERED_HOSTS 10000000

#define GATHER_SUMMARY_HOSTS "arrayUniq(groupArrayArray(`hostMap.key`))"

/* The summary foretells which groups will be shown, so their hosts need not wait for the counts. */
struct early_hosts {
	struct background work;
	const struct endpoint *endpoint;
	size_t limit;
	struct clickhouse *client;
	struct fleet_answer answer;
};

struct top {
	struct fleet_reader *reader;
	struct crash_groups *groups;
	char *where;	  /* NULL if the summary serves */
	struct map shown; /* the groups, by their signatures */
	struct early_hosts early;
};

static void top_deinit(struct top *top)
{
	background_wait(&top->early.work);
	clickhouse_destroy(top->early.client);
	strbuf_deinit(&top->early.answer.bytes);
	free(top->where);
	map_deinit(&top->shown);
}

static struct crash_group *shown_group(const struct top *top, const char *signature, size_t size)
{
	const struct signature_history *history =
		signature ? map_get(&top->reader->by_signature, signature, size) : NULL;

	if (history)
		return map_get(&top->shown, history->group->signature,
			       strlen(history->group->signature));
	return signature ? map_get(&top->shown, signature, size) : NULL;
}

/* By a column with its signature, or one that it is heir to. NULL if it is not shown. */
static struct crash_group *take_group(const struct top *top, struct fleet_answer *answer)
{
	size_t size;
	const char *signature = answer_bytes(answer, &size);

	return shown_group(top, signature, size);
}

static int most_frequent_first(const void *a, const void *b)
{
	const struct crash_group *one = a, *other = b;

	if (one->count != other->count)
		return one->count > other->count ? -1 : 1;
	if (one->last != other->last)
		return one->last > other->last ? -1 : 1;
	return strcmp(one->signature, other->signature);
}

/* From here until read_members(), a group's earliest.time is the time_ns of that crash's row. */
static void add_to_group(struct crash_group *group, uint64_t count, struct dated_row first,
			 uint64_t last)
{
	if (!group->count || first.time < group->first) {
		group->first = first.time;
		group->earliest.time = first.row;
	}
	group->count += count;
	group->last = MAX(group->last, last);
}

/* False if the summary lacks rows that the table has, or begins with some that were removed. */
static bool add_keyed_row(struct top *top, struct fleet_answer *answer, struct map *made)
{
	uint64_t key = answer_number(answer), count = answer_number(answer);
	uint64_t oldest_row = answer_number(answer), last = answer_number(answer);
	const struct signature_history *history = map_get(&top->reader->by_key, KEY(key));
	const char *signature = history ? history->group->signature : NULL;
	struct crash_group *group;

	if (!history || history->summed < count || history->earliest_kept.row < oldest_row)
		return false;
	group = map_get(made, signature, strlen(signature));
	if (!group) {
		group = vec_add(&top->groups->groups);
		group->signature = arena_strdup(&top->groups->arena, signature);
		map_put(made, signature, strlen(signature), group);
	}
	add_to_group(group, count, history->earliest_kept, last);
	return true;
}

/* Leaves no groups and returns false unless the summary is there, and agrees with the table. */
static bool count_by_key(struct top *top)
{
	struct fleet_reader *reader = top->reader;
	AUTO_ANSWER answer = {};
	AUTO_MAP made = {};
	struct error ignored;
	bool agrees = !fleet_ask(reader->client, &answer, &ignored,
				 "SELECT " FLEET_SIGNATURE_KEY ", sum(count), min(time_ns), "
				 "max(time_ns) FROM %s." FLEET_KEYS
				 " FINAL GROUP BY " FLEET_SIGNATURE_KEY,
				 reader->database);

	/* The summary is read second, so that it has the rows that come in between. */
	agrees = agrees && !reader_read_history(reader, &ignored) && reader->has_summary;
	vec_reserve(&top->groups->groups, reader->by_key.count + 1); /* so that none moves */
	while (agrees && answer_has_row(&answer))
		agrees = add_keyed_row(top, &answer, &made);
	if (agrees && !answer_check(&answer, &ignored))
		return true;
	top->groups->groups.count = 0;
	return false;
}

static int count_rows(struct top *top, const struct crash_filter *filter, struct error *error)
{
	struct fleet_reader *reader = top->reader;
	AUTO_ANSWER answer = {};
	int result = reader_read_history(reader, error)
			     ?: reader_where(reader, filter, &top->where, error);

	if (!result)
		result = fleet_ask(reader->client, &answer, error,
				   "SELECT %s AS bug, sum(count), min(first_ns), "
				   "argMin(time_ns, first_ns), max(time_ns) FROM %s." FLEET_TABLE
				   " FINAL WHERE %s GROUP BY bug",
				   reader->group, reader->database, top->where);
	while (answer_has_row(&answer)) {
		struct crash_group *group = vec_add(&top->groups->groups);
		struct dated_row first;
		uint64_t count;

		group->signature = answer_text(&answer, &top->groups->arena) ?: "";
		count = answer_number(&answer);
		first.time = answer_number(&answer);
		first.row = answer_number(&answer);
		add_to_group(group, count, first, answer_number(&answer));
	}
	return result ?: answer_check(&answer, error);
}

static void keep_most_frequent(struct top *top, size_t limit)
{
	struct crash_groups *groups = top->groups;

	vec_sort(&groups->groups, most_frequent_first);
	vec_for_each(group, &groups->groups)
		groups->all_crashes += group->count;
	groups->all_groups = groups->groups.count;
	groups->groups.count = MIN(groups->groups.count, limit);
	vec_for_each(group, &groups->groups)
		map_put(&top->shown, group->signature, strlen(group->signature), group);
}

/*
 * The FROM and WHERE for the rows of `count` groups, in which `bug` is a row's group. `sort` is the
 * condition if they are the summary's.
 */
static char *rows_of(const struct top *top, const char *sort, const char *signatures, size_t count)
{
	bool listed = count < MIN(top->groups->all_groups, GROUPS_A_QUERY);

	return must_printf("FROM %s.%s WHERE %s%s%s%s", top->reader->database,
			   top->where ? FLEET_TABLE : FLEET_SUMMARY, top->where ?: sort,
			   listed ? " AND bug IN (" : "", listed ? signatures : "",
			   listed ? ")" : "");
}

/* Whatever this fails to find is left to count_hosts(). */
static void *ask_early_hosts(void *context)
{
	struct early_hosts *early = context;
	AUTO_STRBUF signatures = {};
	AUTO_ANSWER largest = {};
	AUTO_ARENA arena = {};
	struct error ignored;
	uint64_t crashes = 0;
	bool listed = early->limit < GROUPS_A_QUERY;

	if (clickhouse_create(early->endpoint, NULL, &early->client, &ignored))
		return NULL;
	fleet_ask(early->client, &largest, &ignored,
		  "SELECT signature, sum(crashes) AS total FROM %s." FLEET_SUMMARY
		  " WHERE " SUMMARY_SIGNATURES
		  " GROUP BY signature ORDER BY total DESC LIMIT %" PRIu64,
		  clickhouse_database(early->client), listed ? early->limit : (uint64_t)UINT32_MAX);
	while (answer_has_row(&largest)) {
		sql_list_text(&signatures, answer_text(&largest, &arena) ?: "");
		crashes += answer_number(&largest);
	}
	if (crashes && crashes <= MAX_GATHERED_HOSTS)
		fleet_ask(early->client, &early->answer, &ignored,
			  "SELECT signature, toUInt64(" GATHER_SUMMARY_HOSTS
			  ") FROM %s." FLEET_SUMMARY " WHERE " SUMMARY_SIGNATURES
			  " AND " SUMMARY_FILLED "%s%s%s GROUP BY signature",
			  clickhouse_database(early->client), listed ? " AND signature IN (" : "",
			  listed ? strbuf_string(&signatures) : "", listed ? ")" : "");
	return NULL;
}

/* They are by signature, so they do not serve for a group of several. */
static void take_early_hosts(struct top *top)
{
	struct fleet_answer *answer = &top->early.answer;

	background_wait(&top->early.work);
	while (!top->where && answer_has_row(answer)) {
		struct crash_group *group = take_group(top, answer);
		uint64_t hosts = answer_number(answer);

		if (group)
			group->hosts = hosts;
	}
	vec_for_each(each, &top->reader->lineage.successions) {
		struct crash_group *heir =
			map_get(&top->shown, each->signature, strlen(each->signature));

		if (heir && each->is_heir)
			heir->hosts = 0;
	}
}

/* Of the groups that have none yet. */
static int count_hosts(const struct top *top, struct error *error)
{
	static const char *const counters[2][2] = {
		{ "uniqExactArray(`hostMap.key`)", GATHER_SUMMARY_HOSTS },
		{ "uniqExact(cityHash64(host))", "arrayUniq(groupArray(cityHash64(host)))" },
	};
	bool gather = top->groups->all_crashes <= MAX_GATHERED_HOSTS;
	AUTO_STRBUF signatures = {};
	AUTO_FREE char *rows = NULL;
	AUTO_ANSWER answer = {};
	size_t count = 0;
	int result;

	vec_for_each(group, &top->groups->groups) {
		if (group->hosts)
			continue;
		sql_list_text(&signatures, group->signature);
		count++;
	}
	if (!count)
		return 0;
	rows = rows_of(top, SUMMARY_SIGNATURES, strbuf_string(&signatures), count);
	result = fleet_ask(top->reader->client, &answer, error,
			   "SELECT %s AS bug, toUInt64(%s) %s GROUP BY bug", top->reader->group,
			   counters[top->where != NULL][gather], rows);
	while (answer_has_row(&answer)) {
		struct crash_group *group = take_group(top, &answer);
		uint64_t hosts = answer_number(&answer);

		if (group)
			group->hosts = hosts;
	}
	return result ?: answer_check(&answer, error);
}

static int read_sightings(const struct top *top, struct error *error)
{
	const struct fleet_reader *reader = top->reader;
	AUTO_STRBUF signatures = {};
	AUTO_FREE char *rows = NULL;
	AUTO_ANSWER answer = {};
	int result;

	vec_for_each(group, &top->groups->groups)
		sql_list_text(&signatures, group->signature);
	rows = rows_of(top, SUMMARY_BUILDS, strbuf_string(&signatures), top->groups->groups.count);
	result = fleet_ask(reader->client, &answer, error,
			   "SELECT %s AS bug, %s AS its_build, %s AS its_image, %s %s "
			   "GROUP BY bug, its_build, its_image",
			   reader->group, top->where ? "build_id" : "build",
			   top->where ? reader->image : "image_name",
			   top->where ? "min(first_ns), max(time_ns)"
				      : "minMerge(earliest), maxMerge(latest)",
			   rows);
	while (answer_has_row(&answer)) {
		struct crash_group *group = take_group(top, &answer);
		const char *build_id = answer_text(&answer, &top->groups->arena);
		const char *image = answer_text(&answer, &top->groups->arena);
		uint64_t first = answer_number(&answer), last = answer_number(&answer);

		if (group)
			crash_group_saw(group, build_id, image, first, last);
	}
	vec_for_each(group, &top->groups->groups)
		crash_group_finish(group);
	return result ?: answer_check(&answer, error);
}

/* It may be a crash that the filter left out, or that has expired. Returns its row's time_ns. */
static uint64_t set_earliest(const struct top *top, struct crash_group *group)
{
	const struct signature_history *history = reader_history(top->reader, group->signature);
	struct arena *arena = &top->groups->arena;
	uint64_t row = group->earliest.time;

	group->earliest.time = group->first;
	if (!history || history->earliest.time > group->first)
		return row;
	group->earliest = (struct group_member){
		.time = history->earliest.time,
		.host = arena_strdup(arena, history->first_host),
		.module = arena_strdup(arena, history->first_module),
		.build_id = arena_strdup(arena, history->first_build_id),
	};
	return history->earliest.row;
}

/* It asks by time, because the table's key begins with that. */
static int read_members(const struct top *top, size_t start, struct error *error)
{
	struct crash_groups *groups = top->groups;
	AUTO_STRBUF times = {};
	AUTO_ANSWER answer = {};
	int result;

	for (size_t i = start; i < MIN(groups->groups.count, start + GROUPS_A_QUERY); i++) {
		sql_list_number(&times, groups->groups.items[i].last);
		sql_list_number(&times, set_earliest(top, &groups->groups.items[i]));
	}
	result = fleet_ask(
		top->reader->client, &answer, error,
		"SELECT signature, time_ns, first_ns, id, host, kind, exe, unit, function, "
		"module, build_id FROM %s." FLEET_TABLE " PREWHERE time_ns IN " SQL_NUMBER_SET,
		top->reader->database, strbuf_string(&times));
	while (answer_has_row(&answer)) {
		struct crash_group *group = take_group(top, &answer);
		uint64_t time = answer_number(&answer);
		struct group_member member = { .time = answer_number(&answer) };
		const char **labels[] = GROUP_MEMBER_LABELS(&member);

		array_for_each(label, labels)
			**label = answer_text(&answer, &groups->arena);
		if (group && time == group->last)
			group->newest = member;
		if (group && member.time == group->earliest.time)
			group->earliest = member;
	}
	return result ?: answer_check(&answer, error);
}

int fleet_top(struct fleet_reader *reader, const struct crash_filter *filter, size_t limit,
	      struct crash_groups *groups, struct error *error)
{
	CLEANUP(top_deinit) struct top top = { .reader = reader, .groups = groups };
	bool everything = crash_filter_is_empty(filter);
	int result = 0;

	top.early.endpoint = &reader->endpoint;
	top.early.limit = limit;
	if (everything)
		background_start(&top.early.work, ask_early_hosts, &top.early);
	if (!everything || !count_by_key(&top))
		result = count_rows(&top, filter, error);
	if (result || !groups->groups.count)
		return result;
	keep_most_frequent(&top, limit);
	result = read_sightings(&top, error);
	for (size_t i = 0; !result && i < groups->groups.count; i += GROUPS_A_QUERY)
		result = read_members(&top, i, error);
	take_early_hosts(&top);
	return result ?: count_hosts(&top, error);
}
