#include "store/outbox.h"

#include "base/lock.h"
#include "store/schema.h"

#define BATCH_ROWS 500UL
#define SMALLEST_ROW 1024 /* keeps the rows that cannot be folded a small part of a small store */

/* The first test lets SQLite use the index that has only these rows. */
#define IN_STATE(state) "state < " STATE_SHIPPED " AND state = " state

static uint64_t batch_rows(const struct store *store)
{
	return MIN(BATCH_ROWS, store->capacity / 16 / SMALLEST_ROW);
}

static int mark_batch(struct store *store, bool *again, struct error *error)
{
	*again = db_number(store->db, "SELECT 1 FROM crashes WHERE " IN_STATE(STATE_SENDING), "");
	if (*again ||
	    !db_number(store->db, "SELECT 1 FROM crashes WHERE " IN_STATE(STATE_WAITING), ""))
		return db_result(store->db, error);
	store_begin(store);
	db_run(store->db,
	       "UPDATE crashes SET state = " STATE_SENDING " WHERE seq IN (SELECT seq FROM crashes "
	       "WHERE " IN_STATE(STATE_WAITING) " ORDER BY seq LIMIT ?)",
	       "i", batch_rows(store));
	return db_end_transaction(store->db, error);
}

static int visit_batch(struct store *store, outbox_visitor *visit, void *context)
{
	AUTO_ROWS rows = db_query(store->db, SELECT_CRASH "WHERE " IN_STATE(STATE_SENDING), "");
	int count = 0;

	for (bool more = true; more && db_next(&rows); count++) {
		CLEANUP(stored_crash_deinit) struct stored_crash crash = {};

		schema_read_crash(&rows, &crash);
		more = visit(context, &crash);
	}
	return count;
}

int outbox_take(struct store *store, outbox_visitor *visit, void *context, bool *again,
		struct error *error)
{
	HOLD(&store->lock);
	int result = mark_batch(store, again, error) ?: visit_batch(store, visit, context);

	return db_result(store->db, error) ?: result;
}

int outbox_settle(struct store *store, const char *const *ids, size_t count,
		  enum outbox_verdict verdict, struct error *error)
{
	HOLD(&store->lock);

	store_begin(store);
	for (size_t i = 0; i < count; i++) {
		db_run(store->db, "UPDATE crashes SET state = ? WHERE id = ?", "tt",
		       verdict == OUTBOX_SHIPPED ? STATE_SHIPPED : STATE_REFUSED, ids[i]);
		/* It can now be folded with others that it could not before. */
		db_run(store->db,
		       "UPDATE groups SET squeezed = 0 WHERE squeezed AND signature = "
		       "(SELECT signature FROM crashes WHERE id = ?)",
		       "t", ids[i]);
	}
	return db_end_transaction(store->db, error);
}

bool outbox_is_long(struct store *store)
{
	HOLD(&store->lock);
	bool found = db_number(store->db,
			       "SELECT 1 FROM crashes WHERE state < " STATE_SHIPPED
			       " AND state < " STATE_REFUSED " LIMIT 1 OFFSET ?",
			       "i", batch_rows(store));
	struct error ignored;

	return !db_result(store->db, &ignored) && found;
}

int outbox_retry_refused(struct store *store, struct error *error)
{
	HOLD(&store->lock);

	if (!db_number(store->db, "SELECT 1 FROM crashes WHERE " IN_STATE(STATE_REFUSED), ""))
		return db_result(store->db, error);
	store_begin(store);
	db_run(store->db,
	       "UPDATE crashes SET state = " STATE_SENDING " WHERE seq IN (SELECT seq FROM crashes "
	       "WHERE " IN_STATE(STATE_REFUSED) " ORDER BY random() LIMIT ?)",
	       "i", batch_rows(store));
	return db_end_transaction(store->db, error) ?: 1;
}
