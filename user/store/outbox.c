#include "store/outbox.h"

#include "base/lock.h"
#include "store/schema.h"

#define BATCH_ROWS 500UL
#define SMALLEST_ROW 1024

/* In these, ?1 is the exporter's name. */
#define WAITING "FROM crashes WHERE seq > ifnull((SELECT taken FROM exporters WHERE name = ?1), 0)"
#define SENDING "FROM outbox WHERE exporter = ?1 AND NOT refused"
#define REFUSED "FROM outbox WHERE exporter = ?1 AND refused"
#define THIS_ROW "exporter = ?1 AND seq = (SELECT seq FROM crashes WHERE id = ?2)"

/* A batch cannot be folded, so it is kept to a sixteenth of a small store. */
static uint64_t batch_rows(const struct outbox *outbox)
{
	return MIN(BATCH_ROWS, outbox->store->capacity / 16 / SMALLEST_ROW);
}

static bool exists(const struct outbox *outbox)
{
	return db_number(outbox->store->db, "SELECT 1 FROM exporters WHERE name = ?", "t",
			 outbox->exporter);
}

/* What came before the start counts as delivered. */
static int begin_queue(const struct outbox *outbox, struct error *error)
{
	struct db *db = outbox->store->db;

	if (!outbox->start_time || exists(outbox))
		return 0;
	store_begin(outbox->store);
	db_run(db,
	       "INSERT INTO exporters SELECT ?1, ifnull(max(seq), 0), total(count) FROM crashes "
	       "WHERE seq < (SELECT ifnull(min(seq), 1 << 62) FROM crashes WHERE time >= ?2)",
	       "ti", outbox->exporter, outbox->start_time);
	return db_end_transaction(db, error);
}

static int mark_batch(const struct outbox *outbox, bool *again, struct error *error)
{
	struct db *db = outbox->store->db;

	*again = db_number(db, "SELECT 1 " SENDING, "t", outbox->exporter);
	if (*again || !db_number(db, "SELECT 1 " WAITING, "t", outbox->exporter))
		return db_result(db, error);
	store_begin(outbox->store);
	db_run(db, "INSERT INTO outbox SELECT seq, ?1, 0 " WAITING " ORDER BY seq LIMIT ?2", "ti",
	       outbox->exporter, batch_rows(outbox));
	db_run(db,
	       "INSERT INTO exporters SELECT ?1, max(seq), 0 " SENDING
	       " ON CONFLICT (name) DO UPDATE SET taken = excluded.taken",
	       "t", outbox->exporter);
	return db_end_transaction(db, error);
}

/*
 * Folding does not change the answer for a row that is in the outbox, since it joins only rows that
 * are as far along. A known bug whose signature is new only by its method is not a new group.
 */
static bool is_first_of_group(struct db *db, const struct stored_crash *crash)
{
	return !db_number(
		db,
		"SELECT 1 FROM crashes WHERE signature = ?1 AND seq < (SELECT seq FROM "
		"crashes WHERE id = ?2) UNION ALL SELECT 1 FROM successors AS s JOIN groups "
		"ON groups.signature = former WHERE s.signature = ?1 AND NOT EXISTS (SELECT "
		"1 FROM successors WHERE former = s.former AND signature != ?1) LIMIT 1",
		"tt", crash->report.signature, crash->snapshot.id);
}

static int visit_batch(const struct outbox *outbox, outbox_visitor *visit, void *context)
{
	AUTO_ROWS rows = db_query(outbox->store->db,
				  SELECT_CRASH "WHERE seq IN (SELECT seq " SENDING ") LIMIT ?2",
				  "ti", outbox->exporter, BATCH_ROWS);
	int count = 0;

	for (bool more = true; more && db_next(&rows); count++) {
		CLEANUP(stored_crash_deinit) struct stored_crash crash = {};

		schema_read_crash(&rows, &crash);
		more = visit(context, &crash, is_first_of_group(outbox->store->db, &crash));
	}
	return count;
}

int outbox_take(const struct outbox *outbox, outbox_visitor *visit, void *context, bool *again,
		struct error *error)
{
	HOLD(&outbox->store->lock);
	int result = begin_queue(outbox, error) ?: mark_batch(outbox, again, error) ?: visit_batch(outbox, visit, context);

	return db_result(outbox->store->db, error) ?: result;
}

int outbox_settle(const struct outbox *outbox, const string_vec *ids, bool delivered,
		  struct error *error)
{
	HOLD(&outbox->store->lock);
	struct db *db = outbox->store->db;

	store_begin(outbox->store);
	vec_for_each(id, ids) {
		if (delivered)
			db_run(db,
			       "UPDATE exporters SET delivered = delivered + (SELECT total(count) "
			       "FROM outbox JOIN crashes USING (seq) WHERE " THIS_ROW ") "
			       "WHERE name = ?1",
			       "tt", outbox->exporter, *id);
		db_run(db,
		       delivered ? "DELETE FROM outbox WHERE " THIS_ROW
				 : "UPDATE outbox SET refused = 1 WHERE " THIS_ROW,
		       "tt", outbox->exporter, *id);
		/* The row may now be folded, so its group is worth another try. */
		db_run(db,
		       "UPDATE groups SET squeezed = 0 WHERE squeezed AND signature = "
		       "(SELECT signature FROM crashes WHERE id = ?)",
		       "t", *id);
	}
	return db_end_transaction(db, error);
}

bool outbox_is_long(const struct outbox *outbox)
{
	HOLD(&outbox->store->lock);
	bool found =
		db_number(outbox->store->db,
			  "SELECT 1 " SENDING " UNION ALL SELECT 1 " WAITING " LIMIT 1 OFFSET ?2",
			  "ti", outbox->exporter, batch_rows(outbox));
	struct error ignored;

	return !db_result(outbox->store->db, &ignored) && found;
}

int outbox_retry_refused(const struct outbox *outbox, struct error *error)
{
	HOLD(&outbox->store->lock);
	struct db *db = outbox->store->db;

	if (!db_number(db, "SELECT 1 " REFUSED, "t", outbox->exporter))
		return db_result(db, error);
	store_begin(outbox->store);
	db_run(db,
	       "UPDATE outbox SET refused = 0 WHERE exporter = ?1 AND seq IN "
	       "(SELECT seq " REFUSED " ORDER BY random() LIMIT ?2)",
	       "ti", outbox->exporter, batch_rows(outbox));
	return db_end_transaction(db, error) ?: 1;
}

static uint64_t count_waiting(const struct outbox *outbox)
{
	return db_number(outbox->store->db,
			 "SELECT ifnull(sum(count), 0) - ifnull((SELECT delivered FROM exporters "
			 "WHERE name = ?), 0) FROM groups",
			 "t", outbox->exporter);
}

bool outbox_count(const struct outbox *outbox, uint64_t *waiting, uint64_t *refused)
{
	HOLD(&outbox->store->lock);
	struct error ignored;

	*waiting = count_waiting(outbox);
	*refused = db_number(outbox->store->db,
			     "SELECT sum(count) FROM crashes WHERE seq IN (SELECT seq " REFUSED ")",
			     "t", outbox->exporter);
	return !db_result(outbox->store->db, &ignored);
}

int outbox_forget(const struct outbox *outbox, uint64_t *left, struct error *error)
{
	HOLD(&outbox->store->lock);
	struct db *db = outbox->store->db;

	*left = 0;
	if (!exists(outbox))
		return db_result(db, error);
	store_begin(outbox->store);
	*left = count_waiting(outbox);
	db_run(db, "DELETE FROM outbox WHERE exporter = ?", "t", outbox->exporter);
	db_run(db, "DELETE FROM exporters WHERE name = ?", "t", outbox->exporter);
	/* Its rows may now be folded. */
	db_run(db, "UPDATE groups SET squeezed = 0 WHERE squeezed", "");
	return db_end_transaction(db, error);
}
