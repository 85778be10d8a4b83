#include "store/retention.h"

#include "base/text.h"
#include "model/dates.h"
#include "model/labels.h"
#include "store/gaps.h"
#include "store/schema.h"

#define LOOP_ROWS 1000UL
/* In one transaction. Each can touch a page of the table and of four indexes. */
#define FOLD_ROWS 256UL
#define SPARE_FRACTION 16

/* The minute of a crash in the last day, the hour of one in the last month, or else the day. */
#define PERIOD                                                                               \
	"time / 60000000000 / CASE WHEN ?3 - time < 86400000000000 THEN 1 WHEN ?3 - time < " \
	"2592000000000000 THEN 60 ELSE 1440 END"

/* Equal for rows that the same exporters have taken, and the same have refused. */
#define DELIVERY_STATE                                              \
	"(SELECT count(*) FROM exporters WHERE taken >= c.seq) || " \
	"quote((SELECT group_concat(exporter) FROM outbox WHERE seq = c.seq))"

/* An Event is of one pod and container, so a row must keep those until its Event is written. */
#define POD_TO_TELL                                                                     \
	"quote((SELECT group_concat(key || quote(value)) FROM labels, exporters WHERE " \
	"seq = c.seq AND key GLOB 'k8s.*' AND name = 'kubernetes' AND taken < c.seq))"

/* The rows that may be folded, newest first. Those of one bucket and kind become one tally. */
#define FOLDABLE(excluded, bucket)                                                                \
	"SELECT seq, " DELIVERY_STATE " || " POD_TO_TELL " || kind || " bucket                    \
	" AS bucket FROM crashes AS c WHERE "                                                     \
	"signature = ?1 AND seq NOT IN (" excluded ") AND NOT sample AND ?3 AND time <= (SELECT " \
	"time FROM crashes WHERE signature = ?1 ORDER BY time DESC LIMIT 1 OFFSET ?2) "           \
	"ORDER BY bucket, time DESC"

/* A tally with a refused row in it may be refused too, so those are folded last. */
#define SENDING_OR_REFUSED "SELECT seq FROM outbox"
#define SENDING SENDING_OR_REFUSED " WHERE NOT refused"

/* Some exporter lacks the row, or there has never been one. */
#define UNDELIVERED \
	"(seq > (SELECT ifnull(min(taken), 0) FROM exporters) OR seq IN (" SENDING_OR_REFUSED "))"

#define COMM "quote((SELECT value FROM labels WHERE seq = c.seq AND key = '" COMM_LABEL "'))"
/* A container's unit is new at each restart, but its image, name and namespace stay. */
#define WORKLOAD                                                                                \
	"quote(ifnull((SELECT group_concat(key || quote(value)) FROM labels WHERE seq = c.seq " \
	"AND key IN ('" LABEL_IMAGE "', '" LABEL_CONTAINER_NAME "', '" LABEL_NAMESPACE          \
	"')), unit))"
#define BUILD "quote(exe) || quote(build_id)"
#define ALL_LABELS                                                                               \
	BUILD " || quote(unit) || quote(host) || quote(boot) || quote(container) || quote(pod) " \
	      "|| "                                                                              \
	      "quote((SELECT group_concat(key || quote(value)) FROM labels WHERE seq = c.seq))"

/* All groups are folded to one level, the most frequent first, before the next level. */
static const struct fold_level {
	uint64_t rows, samples; /* that are kept as they are */
	const char *foldable;
} fold_levels[] = {
	{ LOOP_ROWS, GROUP_SAMPLES, FOLDABLE(SENDING_OR_REFUSED, ALL_LABELS " || (" PERIOD ")") },
	{ 16, GROUP_SAMPLES, FOLDABLE(SENDING_OR_REFUSED, ALL_LABELS " || (" PERIOD ")") },
	{ 4, 2,
	  FOLDABLE(SENDING_OR_REFUSED,
		   BUILD " || " COMM " || " WORKLOAD " || (time / 86400000000000)") },
	{ 0, 1, FOLDABLE(SENDING, "''") },
};

uint64_t retention_free_bytes(struct store *store)
{
	uint64_t used = (db_number(store->db, "PRAGMA page_count", "") -
			 db_number(store->db, "PRAGMA freelist_count", "")) *
			store->page_size;

	return store->capacity - MIN(used, store->capacity);
}

static void drop_sample(struct store *store, uint64_t seq)
{
	db_run(store->db, "DELETE FROM samples WHERE seq = ?", "i", seq);
	db_run(store->db, "UPDATE crashes SET sample = 0 WHERE seq = ?", "i", seq);
}

void retention_trim_samples(struct store *store, const char *signature, uint64_t kept)
{
	while (db_number(store->db, "SELECT count(*) FROM samples WHERE signature = ?", "t",
			 signature) > kept)
		drop_sample(store, db_number(store->db,
					     "SELECT seq FROM samples WHERE signature = ? "
					     "ORDER BY seq LIMIT 1 OFFSET ?",
					     "ti", signature, MAX(kept / 2, 1)));
}

struct merger {
	uint64_t into, from;
};

typedef VEC(struct merger) merger_vec;

static void list_mergers(struct store *store, const char *signature, const struct fold_level *level,
			 merger_vec *mergers)
{
	AUTO_ROWS rows = db_query(store->db, level->foldable, "tii", signature, level->rows,
				  clock_ns(CLOCK_REALTIME));
	AUTO_STRBUF key = {};
	uint64_t into = 0;

	while (db_next(&rows)) {
		if (streq(strbuf_string(&key), db_text(&rows, 1))) {
			vec_push(mergers, { into, db_uint(&rows, 0) });
			continue;
		}
		into = db_uint(&rows, 0);
		key.size = 0;
		strbuf_puts(&key, db_text(&rows, 1) ?: "");
	}
}

#define UNSHARED \
	"WHERE seq = ?1 AND (key, value) NOT IN (SELECT key, value FROM labels WHERE seq = ?2)"

/* A tally keeps the labels that are true of all that it stands for. */
static void merge(struct store *store, const char *signature, const struct merger *merger)
{
	db_run(store->db,
	       "UPDATE crashes AS c SET count = c.count + o.count, first = min(c.first, o.first), "
	       "host = iif(c.host IS o.host, c.host, NULL), "
	       "boot = iif(c.boot IS o.boot, c.boot, NULL), "
	       "exe = iif(c.exe IS o.exe, c.exe, NULL), "
	       "unit = iif(c.unit IS o.unit, c.unit, NULL), "
	       "container = iif(c.container IS o.container, c.container, NULL), "
	       "pod = iif(c.pod IS o.pod, c.pod, NULL), "
	       "build_id = iif(c.build_id IS o.build_id, c.build_id, NULL) "
	       "FROM crashes AS o WHERE c.seq = ?1 AND o.seq = ?2",
	       "ii", merger->into, merger->from);
	db_run(store->db, "UPDATE labels SET value = '' " UNSHARED " AND key = '" COMM_LABEL "'",
	       "ii", merger->into, merger->from);
	db_run(store->db, "DELETE FROM labels " UNSHARED " AND key != '" COMM_LABEL "'", "ii",
	       merger->into, merger->from);
	db_run(store->db, "DELETE FROM crashes WHERE seq = ?", "i", merger->from);
	db_run(store->db, "UPDATE groups SET row_count = row_count - 1 WHERE signature = ?", "t",
	       signature);
}

static int fold_group(struct store *store, const char *signature, const struct fold_level *level,
		      struct error *error)
{
	AUTO_VEC merger_vec mergers = {};

	store_begin(store);
	retention_trim_samples(store, signature, level->samples);
	list_mergers(store, signature, level, &mergers);
	for (size_t i = 0; i < mergers.count; i++) {
		if (i && i % FOLD_ROWS == 0) {
			int result = db_end_transaction(store->db, error);

			if (result)
				return result;
			store_begin(store);
		}
		merge(store, signature, &mergers.items[i]);
	}
	db_run(store->db,
	       "UPDATE groups SET squeezed = ?, fold_at = row_count + max(row_count / 4, ?) "
	       "WHERE signature = ?",
	       "iit", (uint64_t)(level - fold_levels), FOLD_ROWS, signature);
	return db_end_transaction(store->db, error);
}

int retention_fold_loop(struct store *store, const char *signature, struct error *error)
{
	if (!db_number(store->db,
		       "SELECT row_count > max(fold_at, ?) FROM groups WHERE signature = ?", "it",
		       LOOP_ROWS + FOLD_ROWS, signature))
		return db_result(store->db, error);
	return fold_group(store, signature, fold_levels, error);
}

/* The first column of the first row, for the caller to free; or NULL. */
static char *first_text(struct db_rows found)
{
	AUTO_ROWS rows = found;

	return db_next(&rows) ? must_strdup(db_text(&rows, 0) ?: "") : NULL;
}

static int fold_groups(struct store *store, const struct fold_level *level, uint64_t wanted,
		       struct error *error)
{
	int result = 0;

	while (!result && retention_free_bytes(store) < wanted) {
		AUTO_FREE char *signature = first_text(db_query(
			store->db,
			"SELECT signature FROM groups WHERE squeezed < ? AND row_count > ? "
			"ORDER BY count DESC LIMIT 1",
			"ii", (uint64_t)(level - fold_levels), MAX(level->rows, 1)));

		if (!signature)
			break;
		result = fold_group(store, signature, level, error);
	}
	return result ?: db_result(store->db, error);
}

/* Drops a sample of the group that has been quiet for longest. False if there is none. */
static bool evict_sample(struct store *store)
{
	uint64_t seq = db_number(store->db,
				 "SELECT seq FROM samples JOIN groups USING (signature) "
				 "ORDER BY last LIMIT 1",
				 "");

	drop_sample(store, seq);
	return seq;
}

static struct crash_gap gap_of_group(struct store *store, const char *signature)
{
	AUTO_ROWS rows = db_query(
		store->db,
		"SELECT min(first), max(time), sum(count) FROM crashes WHERE signature = ?", "t",
		signature);

	if (!db_next(&rows))
		return (struct crash_gap){};
	return (struct crash_gap){ .kind = GAP_EVICTED,
				   .first = db_uint(&rows, 0),
				   .last = db_uint(&rows, 1),
				   .count = db_uint(&rows, 2) };
}

/* Forgets the group that has been quiet for longest, but a delivered one before any other. */
static bool evict_group(struct store *store)
{
	AUTO_FREE char *signature = first_text(db_query(
		store->db,
		"SELECT signature FROM groups ORDER BY signature IN (SELECT signature FROM "
		"crashes WHERE " UNDELIVERED "), last LIMIT 1",
		""));
	struct crash_gap gap = gap_of_group(store, signature);

	db_run(store->db,
	       "UPDATE totals SET (evicted, evicted_unshipped) = (SELECT evicted + total(count), "
	       "evicted_unshipped + total(count * " UNDELIVERED ") FROM crashes "
	       "WHERE signature = ?)",
	       "t", signature);
	db_run(store->db,
	       "UPDATE exporters SET delivered = delivered - (SELECT total(count) FROM crashes "
	       "WHERE "
	       "signature = ? AND seq <= taken AND (seq, name) NOT IN (SELECT seq, exporter FROM "
	       "outbox))",
	       "t", signature);
	db_run(store->db, "DELETE FROM crashes WHERE signature = ?", "t", signature);
	db_run(store->db, "DELETE FROM groups WHERE signature = ?", "t", signature);
	db_run(store->db, "DELETE FROM successors WHERE signature = ?", "t", signature);
	if (gap.count)
		gaps_record(store->db, gap);
	return signature;
}

int retention_make_space(struct store *store, uint64_t wanted, bool may_evict, struct error *error)
{
	bool evicted = true;
	int result = 0;

	wanted = MAX(wanted, 1);
	for (size_t i = 1;
	     !result && i < ARRAY_SIZE(fold_levels) && retention_free_bytes(store) < wanted; i++)
		result = fold_groups(store, &fold_levels[i],
				     wanted + store->capacity / SPARE_FRACTION, error);
	while (!result && may_evict && evicted && retention_free_bytes(store) < wanted) {
		store_begin(store);
		for (size_t i = 0;
		     evicted && i < FOLD_ROWS / 4 && retention_free_bytes(store) < wanted; i++)
			evicted = evict_sample(store) || evict_group(store);
		result = db_end_transaction(store->db, error);
	}
	return result ?: db_result(store->db, error);
}
