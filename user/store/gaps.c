#include "store/gaps.h"

#include "base/lock.h"
#include "base/text.h"
#include "model/dates.h"

#define ROWS_OF_A_KIND 50UL

static const char *const kind_names[] = {
	[GAP_EVICTED] = "evicted",
	[GAP_REMOVED] = "removed",
	[GAP_DOWN] = "down",
	[GAP_PINNED] = "pinned",
};

void gaps_record(struct db *db, struct crash_gap gap)
{
	const char *kind = kind_names[gap.kind];
	uint64_t row = 0;

	if (gap.kind == GAP_EVICTED)
		row = db_number(db,
				"SELECT rowid FROM gaps WHERE kind = ?1 AND last / ?3 = ?2 / ?3",
				"tii", kind, gap.last, (uint64_t)NS_PER_HOUR);
	if (row) {
		db_run(db,
		       "UPDATE gaps SET first = min(first, ?), last = max(last, ?), "
		       "count = count + ? WHERE rowid = ?",
		       "iiii", gap.first, gap.last, gap.count, row);
		return;
	}
	db_run(db, "INSERT INTO gaps VALUES (?, ?, ?, ?)", "tiii", kind, gap.first, gap.last,
	       gap.count);
	db_run(db,
	       "DELETE FROM gaps WHERE rowid IN (SELECT rowid FROM gaps WHERE kind = ? "
	       "ORDER BY last DESC LIMIT -1 OFFSET ?)",
	       "ti", kind, ROWS_OF_A_KIND);
}

void gaps_mark_pinned(struct store *store, uint64_t lost_crashes)
{
	HOLD(&store->lock);

	store->pending_gap.kind = GAP_PINNED;
	store->pending_gap.count = lost_crashes;
}

uint64_t gaps_watched_until(struct db *db)
{
	return db_number(db,
			 "SELECT max(watched_until, ifnull((SELECT max(time) FROM crashes), 0)) "
			 "FROM totals WHERE watched_until",
			 "");
}

static void add_if_overlapping(const struct crash_filter *filter, struct crash_gap gap,
			       struct crash_groups *groups)
{
	if (gap.last >= filter->since && (!filter->until || gap.first < filter->until))
		vec_push(&groups->gaps, gap);
}

void gaps_read(struct db *db, const struct crash_filter *filter, bool daemon_is_running,
	       struct crash_groups *groups)
{
	AUTO_ROWS rows =
		db_query(db, "SELECT kind, first, last, count FROM gaps ORDER BY last", "");
	/* Evictions whose rows were dropped, or that version 1 made, have no times. */
	uint64_t undated = db_number(db,
				     "SELECT max(0, evicted - (SELECT total(count) FROM gaps "
				     "WHERE kind = 'evicted')) FROM totals",
				     "");
	uint64_t down_since = daemon_is_running ? 0 : gaps_watched_until(db);

	if (undated)
		add_if_overlapping(filter,
				   (struct crash_gap){ .kind = GAP_EVICTED, .count = undated },
				   groups);
	while (db_next(&rows))
		array_for_each(name, kind_names)
			if (streq(*name, db_text(&rows, 0)))
				add_if_overlapping(filter,
						   (struct crash_gap){ .kind = name - kind_names,
								       .first = db_uint(&rows, 1),
								       .last = db_uint(&rows, 2),
								       .count = db_uint(&rows, 3) },
						   groups);
	if (down_since)
		add_if_overlapping(filter,
				   (struct crash_gap){ .kind = GAP_DOWN,
						       .first = down_since,
						       .last = GAP_OPEN },
				   groups);
}
