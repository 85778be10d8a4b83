#include "store/rows.h"

#include "store/schema.h"

/* Each build of a stripped program has its own. Those of groups that are here are always kept. */
#define MAX_FORMER_SIGNATURES 64

bool rows_would_be_heir(struct db *db, const struct store_entry *entry)
{
	return entry->former_signature &&
	       db_number(db,
			 "SELECT 1 FROM groups WHERE signature = ?1 AND NOT EXISTS (SELECT 1 FROM "
			 "successors WHERE former = ?1 AND signature != ?2)",
			 "tt", entry->former_signature, entry->signature);
}

static void insert_succession(struct db *db, const struct store_entry *entry)
{
	if (entry->former_signature)
		db_run(db,
		       "INSERT OR IGNORE INTO successors SELECT ?1, ?2 WHERE ?1 IN (SELECT "
		       "signature "
		       "FROM groups) OR (SELECT count(*) FROM successors WHERE signature = ?2) < "
		       "?3",
		       "tti", entry->former_signature, entry->signature,
		       (uint64_t)MAX_FORMER_SIGNATURES);
}

void rows_insert(struct db *db, const struct store_entry *entry, const struct strbuf *sample)
{
	const struct crash_meta *meta = &entry->meta;
	AUTO_ARENA scratch = {};

	/* A seq that an exporter has passed must not be used again, though its row is gone. */
	db_run(db,
	       "INSERT INTO crashes (seq, id, time, first, count, sample, signature, kind, host, "
	       "boot, exe, unit, container, pod, module, build_id, function, brief) VALUES (1 + "
	       "(SELECT max(n) FROM (SELECT max(seq) AS n FROM crashes UNION SELECT taken FROM "
	       "exporters)), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	       "tiiiitttttttttttb", entry->id, entry->time, meta->first, meta->count,
	       (uint64_t)(sample != NULL), entry->signature, cause_kind_name(entry->kind),
	       entry->host, meta->boot, entry->exe, meta->unit, meta->container, meta->pod,
	       meta->module, meta->build_id, entry->function, &entry->brief);
	db_run(db, "INSERT INTO labels VALUES (last_insert_rowid(), '" COMM_LABEL "', ?)", "t",
	       label_text(entry->comm, &scratch));
	for (size_t i = 0; i < meta->label_count; i++)
		db_run(db, "REPLACE INTO labels VALUES (last_insert_rowid(), ?, ?)", "tt",
		       meta->labels[i].key, meta->labels[i].value);
	if (sample)
		db_run(db, "INSERT INTO samples VALUES (last_insert_rowid(), ?, ?)", "tb",
		       entry->signature, sample);
	db_run(db,
	       "INSERT INTO groups (signature, count, row_count, last) VALUES (?1, ?2, 1, ?3) "
	       "ON CONFLICT (signature) DO UPDATE SET count = count + ?2, "
	       "row_count = row_count + 1, last = max(last, ?3), squeezed = 0",
	       "tii", entry->signature, meta->count, entry->time);
	insert_succession(db, entry);
}
