#include "store/store_source.h"

#include <errno.h>
#include <inttypes.h>

#include "base/file.h"
#include "model/labels.h"
#include "store/directory.h"
#include "store/gaps.h"
#include "store/schema.h"

struct store_source {
	struct crash_source source;
	struct db *db;
	struct lineage lineage; /* read when it is first needed */
};

/* The process's name is in that table too, but is none of a crash's `labels`. */
static void put_label_test(struct strbuf *sql, const char *table, const struct crash_label *label)
{
	strbuf_printf(sql,
		      "EXISTS (SELECT 1 FROM %s WHERE seq = crashes.seq AND key != '" COMM_LABEL
		      "' AND key = ",
		      table);
	db_quote(sql, label->key);
	strbuf_puts(sql, " AND value = ");
	db_quote(sql, label->value);
	strbuf_putc(sql, ')');
}

static const struct sql_dialect dialect = {
	.time_column = "time",
	.prefix_test = "($ >= ? AND $ < ? || x'ff')",
	.suffix_test = "substr($, -length(?)) = ?",
	.quote = db_quote,
	.comm_test = "EXISTS (SELECT 1 FROM labels WHERE seq = crashes.seq AND key = '" COMM_LABEL
		     "' AND value = ?)",
	.labels = "labels",
	.label_test = put_label_test,
};

static struct db *db_of(struct crash_source *source)
{
	return ((struct store_source *)source)->db;
}

/* These say in SQL what model/lineage.h does: a row's group, and the signatures in the group ?1. */
#define GROUP                                                                             \
	"ifnull((SELECT min(signature) FROM successors WHERE former = crashes.signature " \
	"GROUP BY former HAVING count(*) = 1), signature)"
#define IN_GROUP                                                                                 \
	"signature IN (SELECT ?1 UNION SELECT former FROM successors AS s WHERE signature = ?1 " \
	"AND (SELECT count(*) FROM successors WHERE former = s.former) = 1)"
#define OLD_GROUPS "(SELECT " GROUP " FROM crashes WHERE first < %" PRIu64 ")"

static char *where_of(struct crash_source *source, const struct crash_filter *filter)
{
	struct lineage *lineage = &((struct store_source *)source)->lineage;
	AUTO_FREE char *where = NULL;

	if (filter->signature && !lineage->finished) {
		AUTO_ROWS rows = db_query_once(db_of(source),
					       "SELECT signature, former FROM successors UNION ALL "
					       "SELECT signature, NULL FROM groups");

		while (db_next(&rows))
			lineage_add(lineage, db_text(&rows, 0) ?: "", db_text(&rows, 1));
		lineage_finish(lineage);
	}
	where = crash_filter_to_sql(filter, &dialect, lineage);
	return filter->only_new
		       ? must_printf("%s AND " GROUP " NOT IN " OLD_GROUPS, where, filter->since)
		       : must_strdup(where);
}

#define SELECT_MEMBER \
	"SELECT first, id, host, kind, exe, unit, function, module, build_id FROM crashes "

static void read_member(struct db_rows found, struct arena *arena, struct group_member *member)
{
	const char **labels[] = GROUP_MEMBER_LABELS(member);
	AUTO_ROWS rows = found;

	if (!db_next(&rows))
		return;
	member->time = db_uint(&rows, 0);
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		*labels[i] = arena_strdup(arena, db_text(&rows, (int)i + 1));
}

static void count_groups(struct db *db, const char *where, size_t limit,
			 struct crash_groups *groups)
{
	AUTO_ROWS rows = db_query_once(
		db,
		"SELECT " GROUP ", sum(count), count(DISTINCT host), min(first), max(time) "
		"FROM crashes WHERE %s GROUP BY 1 ORDER BY 2 DESC, 5 DESC, 1",
		where);

	while (db_next(&rows)) {
		groups->all_crashes += db_uint(&rows, 1);
		if (groups->all_groups++ < limit)
			vec_push(&groups->groups,
				 { arena_strdup(&groups->arena, db_text(&rows, 0) ?: ""),
				   db_uint(&rows, 1), db_uint(&rows, 2), db_uint(&rows, 3),
				   db_uint(&rows, 4) });
	}
}

static void read_sightings(struct db *db, const char *where, struct crash_groups *groups)
{
	AUTO_ROWS rows =
		db_query_once(db,
			      "SELECT " GROUP ", build_id, (SELECT value FROM labels WHERE "
			      "seq = crashes.seq AND key = '" LABEL_IMAGE "'), min(first), "
			      "max(time) FROM crashes WHERE %s GROUP BY 1, 2, 3",
			      where);
	AUTO_MAP shown = {};

	vec_for_each(group, &groups->groups)
		map_put(&shown, group->signature, strlen(group->signature), group);
	while (db_next(&rows)) {
		const char *signature = db_text(&rows, 0) ?: "";
		struct crash_group *group = map_get(&shown, signature, strlen(signature));

		if (group)
			crash_group_saw(group, arena_strdup(&groups->arena, db_text(&rows, 1)),
					arena_strdup(&groups->arena, db_text(&rows, 2)),
					db_uint(&rows, 3), db_uint(&rows, 4));
	}
}

static int top(struct crash_source *source, const struct crash_filter *filter, size_t limit,
	       struct crash_groups *groups, struct error *error)
{
	AUTO_FREE char *where = where_of(source, filter);
	struct db *db = db_of(source);

	db_run(db, "BEGIN", "");
	count_groups(db, where, limit, groups);
	read_sightings(db, where, groups);
	gaps_read(db, filter, store_directory_is_in_use(source->name), groups);
	vec_for_each(group, &groups->groups) {
		crash_group_finish(group);
		read_member(db_query(db, SELECT_MEMBER "WHERE " IN_GROUP " AND time = ?2", "ti",
				     group->signature, group->last),
			    &groups->arena, &group->newest);
		read_member(db_query(db, SELECT_MEMBER "WHERE " IN_GROUP " ORDER BY first LIMIT 1",
				     "t", group->signature),
			    &groups->arena, &group->earliest);
	}
	return db_end_transaction(db, error);
}

static int trends(struct crash_source *source, const struct crash_filter *filter,
		  struct crash_groups *groups, struct error *error)
{
	AUTO_FREE char *where = where_of(source, filter);
	AUTO_ROWS rows =
		db_query_once(db_of(source),
			      "SELECT " GROUP ", (time - %" PRIu64 ") / %" PRIu64 ", sum(count) "
			      "FROM crashes WHERE %s GROUP BY 1, 2",
			      groups->trend_start, groups->trend_step, where);

	while (db_next(&rows))
		crash_groups_count(groups, db_text(&rows, 0), db_uint(&rows, 1), db_uint(&rows, 2));
	return db_result(db_of(source), error);
}

static int list(struct crash_source *source, const struct crash_filter *filter, int limit,
		crash_visitor *visit, void *context, struct error *error)
{
	AUTO_FREE char *where = where_of(source, filter);
	AUTO_ROWS rows = db_query_once(db_of(source),
				       SELECT_CRASH
				       "WHERE seq IN (SELECT seq FROM crashes WHERE %s ORDER BY "
				       "time DESC, id DESC LIMIT %d) ORDER BY time DESC, id DESC",
				       where, limit);
	int count = 0, result = 0;

	for (; !result && db_next(&rows); count++) {
		CLEANUP(stored_crash_deinit) struct stored_crash crash = {};

		schema_read_crash(&rows, &crash);
		result = visit(context, &crash, error);
	}
	return result ?: db_result(db_of(source), error) ?: count;
}

static int find_doubts(struct crash_source *source, const struct crash_filter *filter,
		       struct crash_doubts *doubts, struct error *error)
{
	CLEANUP(crash_groups_deinit) struct crash_groups past = {};
	struct db *db = db_of(source);
	AUTO_ROWS splits =
		db_query_once(db,
			      "WITH old AS " OLD_GROUPS " SELECT DISTINCT signature FROM "
			      "successors WHERE former IN old AND signature NOT IN old "
			      "ORDER BY 1",
			      filter->since);

	while (db_next(&splits))
		vec_push(&doubts->splits, arena_strdup(&doubts->arena, db_text(&splits, 0) ?: ""));
	doubts->no_past =
		!db_number(db, "SELECT 1 FROM crashes WHERE first < ? LIMIT 1", "i", filter->since);
	gaps_read(db, &(struct crash_filter){}, true, &past);
	vec_for_each(gap, &past.gaps)
		if ((gap->kind == GAP_EVICTED || gap->kind == GAP_REMOVED) &&
		    gap->first < filter->since)
			doubts->forgotten += gap->count;
	return db_result(db, error);
}

static void close_source(struct crash_source *source)
{
	db_close(db_of(source));
	lineage_deinit(&((struct store_source *)source)->lineage);
	free(source);
}

static int check_access(const char *directory, const char *path, struct error *error)
{
	/* SQLite would wait for ever to open a FIFO. */
	AUTO_CLOSE int fd = file_open_regular(path);
	int code = -fd;

	if (fd >= 0)
		return 0;
	if (code == ENOENT || code == EINVAL)
		error_set(error, code, "there is no store in %s", directory);
	else
		error_set_errno(error, code, "cannot read the store in %s", directory);
	error_hint(error,
		   code == EACCES
			   ? "it holds memory, so only root and its [store] group may read it"
			   : "start faulttraced, or give --store the directory that is its [store] "
			     "path");
	return -code;
}

struct crash_source *store_source_over(struct db *db, const char *name)
{
	struct store_source *made = must_calloc(1, sizeof(*made));

	*made = (struct store_source){ .source = { .name = name,
						   .top = top,
						   .trends = trends,
						   .list = list,
						   .doubts = find_doubts,
						   .close = close_source },
				       .db = db };
	return &made->source;
}

int store_source_open(const char *directory, struct crash_source **source, struct error *error)
{
	AUTO_FREE char *path = must_printf("%s/" STORE_FILE, directory);
	struct store_source *opened = (struct store_source *)store_source_over(NULL, directory);
	uint64_t version = 0;
	int result = check_access(directory, path, error);

	result = result ?: db_open(path, false, &opened->db, error);
	result = result ?: schema_check(opened->db, path, &version, error);
	if (!result && !version) {
		result = error_set(error, ENOENT, "the store in %s is not set up yet", directory);
		error_hint(error, "start faulttraced, which does that");
	}
	result = result ?: schema_emulate(opened->db, version, error);
	if (result)
		close_source(&opened->source);
	else
		*source = &opened->source;
	return result;
}
