#include "store/schema.h"

#include <errno.h>
#include <inttypes.h>
#include <zlib.h>

#include "base/text.h"
#include "store/crash_codec.h"

#define APPLICATION_ID 0x46545354 /* FTST */
#define MAX_ENCODED_SIZE (256U << 20)
#define MAX_DEFLATE_RATIO 1032

static const char first_tables[] =
	"CREATE TABLE crashes (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,"
	" time INTEGER NOT NULL, first INTEGER NOT NULL, count INTEGER NOT NULL,"
	" sample INTEGER NOT NULL DEFAULT 0, signature TEXT NOT NULL, kind TEXT NOT NULL,"
	" host TEXT, boot TEXT, exe TEXT, unit TEXT, container TEXT, pod TEXT, module TEXT,"
	" build_id TEXT, function TEXT, brief BLOB NOT NULL);"
	"CREATE INDEX by_time ON crashes (time);"
	"CREATE INDEX by_signature ON crashes (signature, time);"
	"CREATE TABLE samples (seq INTEGER PRIMARY KEY, signature TEXT NOT NULL,"
	" crash BLOB NOT NULL);"
	"CREATE INDEX samples_by_signature ON samples (signature);"
	"CREATE TABLE groups (signature TEXT PRIMARY KEY, count INTEGER NOT NULL,"
	" row_count INTEGER NOT NULL, last INTEGER NOT NULL, fold_at INTEGER NOT NULL DEFAULT 0,"
	" squeezed INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;"
	"CREATE TABLE totals (evicted INTEGER NOT NULL, evicted_unshipped INTEGER NOT NULL);"
	"INSERT INTO totals VALUES (0, 0);";

static const char version_2_tables[] =
	"CREATE TABLE labels (seq INTEGER REFERENCES crashes ON DELETE CASCADE, key TEXT,"
	" value TEXT NOT NULL, PRIMARY KEY (seq, key)) WITHOUT ROWID;"
	"CREATE TABLE exporters (name TEXT PRIMARY KEY, taken INTEGER NOT NULL,"
	" delivered INTEGER NOT NULL) WITHOUT ROWID;"
	"CREATE TABLE outbox (seq INTEGER REFERENCES crashes ON DELETE CASCADE, exporter TEXT,"
	" refused INTEGER NOT NULL, PRIMARY KEY (seq, exporter)) WITHOUT ROWID;"
	"CREATE TABLE successors (former TEXT, signature TEXT, PRIMARY KEY (former, signature))"
	" WITHOUT ROWID;"
	"CREATE INDEX successors_by_signature ON successors (signature);"
	"CREATE TABLE gaps (kind TEXT NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,"
	" count INTEGER NOT NULL);"
	"ALTER TABLE totals ADD COLUMN watched_until INTEGER NOT NULL DEFAULT 0;";

/*
 * Version 1 had one exporter, and its state in each row: 0 waiting, 1 being sent, 2 refused or
 * 3 shipped. The column stays, unused, because rewriting every row would not fit under the cap.
 */
static const char state_from_version_1[] =
	"INSERT INTO exporters SELECT 'fleet', * FROM (SELECT max(seq) AS taken,"
	" total(count * (state = 3)) FROM crashes WHERE state > 0) WHERE taken;"
	"INSERT INTO outbox SELECT seq, name, state = 2 FROM crashes, exporters"
	" WHERE state < 3 AND seq <= taken;";

int schema_check(struct db *db, const char *path, uint64_t *version, struct error *error)
{
	/* One statement, since a daemon may be creating it just now. */
	AUTO_ROWS rows = db_query_once(db, "SELECT application_id, user_version, (SELECT count(*) "
					   "FROM sqlite_master) FROM pragma_application_id, "
					   "pragma_user_version");

	if (!db_next(&rows))
		return db_result(db, error);
	*version = db_uint(&rows, 1);
	if (db_uint(&rows, 0) != APPLICATION_ID && (db_uint(&rows, 2) || *version)) {
		error_set(error, EBADMSG, "%s is another program's database", path);
		error_hint(error, "give the store a directory of its own");
		return -EBADMSG;
	}
	if (*version > STORE_VERSION) {
		error_set(error, ENOTSUP,
			  "%s is from a newer faulttrace: its schema is version %" PRIu64
			  ", and this one reads up to %d",
			  path, *version, STORE_VERSION);
		error_hint(error, "upgrade faulttrace; the store has not been changed");
		return -ENOTSUP;
	}
	return 0;
}

void schema_upgrade(struct db *db, uint64_t version, size_t page_size)
{
	if (version == STORE_VERSION)
		return;
	if (!version)
		db_script(db, "PRAGMA page_size = %zu; PRAGMA auto_vacuum = INCREMENTAL",
			  page_size);
	db_script(db,
		  "PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; %s %s %s"
		  "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
		  version ? "DROP INDEX outbox;" : first_tables, version_2_tables,
		  version ? state_from_version_1 : "", APPLICATION_ID, STORE_VERSION);
}

int schema_emulate(struct db *db, uint64_t version, struct error *error)
{
	if (version == 1)
		db_script(db,
			  "PRAGMA temp_store = MEMORY; CREATE TEMP TABLE labels (seq, key, value);"
			  "CREATE TEMP TABLE successors (former, signature);"
			  "CREATE TEMP TABLE gaps (kind, first, last, count);"
			  "CREATE TEMP TABLE totals AS SELECT *, 0 AS watched_until FROM "
			  "main.totals");
	return db_result(db, error);
}

void blob_pack(const struct strbuf *encoded, struct strbuf *blob)
{
	struct archive archive = { .out = blob };
	uLongf size = compressBound(encoded->size);

	archive_number(&archive, CRASH_FILE_VERSION, 0);
	archive_number(&archive, encoded->size, 0);
	/* With that much room, only a lack of memory can fail it. */
	if (compress((Bytef *)strbuf_reserve(blob, size), &size, (const Bytef *)encoded->data,
		     encoded->size) != Z_OK)
		abort();
	blob->size += size;
}

static bool blob_unpack(struct db_rows *rows, int column, struct stored_crash *crash)
{
	size_t size;
	const void *blob = db_blob(rows, column, &size);
	struct archive archive = { .in = cursor_over(blob, size) };
	uint64_t version = archive_number(&archive, 0, CRASH_FILE_VERSION);
	uLongf whole = archive_number(&archive, 0, MIN(size * MAX_DEFLATE_RATIO, MAX_ENCODED_SIZE));
	AUTO_STRBUF encoded = {};

	if (version && whole &&
	    uncompress((Bytef *)strbuf_reserve(&encoded, whole), &whole, archive.in.at,
		       archive.in.left) == Z_OK &&
	    crash_decode(version, encoded.data, whole, &crash->snapshot, &crash->report))
		return true;
	stored_crash_deinit(crash);
	*crash = (struct stored_crash){};
	return false;
}

enum column {
	COLUMN_BRIEF,
	COLUMN_SAMPLE,
	COLUMN_KIND,
	COLUMN_TIME,
	COLUMN_FIRST,
	COLUMN_COUNT,
	COLUMN_SEQ,
	COLUMN_LABELS,
};

static void forget_names(struct stored_crash *crash)
{
	crash->snapshot.comm[0] = '\0';
	crash->report.thread_name = "";
}

static void read_labels(struct db *db, uint64_t seq, struct stored_crash *crash)
{
	struct arena *arena = &crash->snapshot.arena;
	AUTO_ROWS rows =
		db_query(db, "SELECT key, value FROM labels WHERE seq = ? ORDER BY key", "i", seq);
	AUTO_VEC VEC(struct crash_label) labels = {};

	while (db_next(&rows)) {
		const char *key = db_text(&rows, 0) ?: "", *value = db_text(&rows, 1) ?: "";

		if (!streq(key, COMM_LABEL))
			vec_push(&labels, { .key = arena_strdup(arena, key),
					    .value = arena_strdup(arena, value) });
		else if (!value[0])
			forget_names(crash);
	}
	crash->meta.labels = arena_copy(arena, labels.items, labels.count * sizeof(*labels.items));
	crash->meta.label_count = labels.count;
}

void schema_read_crash(struct db_rows *rows, struct stored_crash *crash)
{
	bool sample = blob_unpack(rows, COLUMN_SAMPLE, crash);
	const char **labels[] = STORED_CRASH_LABELS(crash);

	if (!sample && !blob_unpack(rows, COLUMN_BRIEF, crash))
		stored_crash_blank(crash, db_text(rows, COLUMN_KIND));
	crash->snapshot.time = db_uint(rows, COLUMN_TIME);
	crash->meta.first = db_uint(rows, COLUMN_FIRST);
	crash->meta.count = db_uint(rows, COLUMN_COUNT);
	crash->meta.sample = sample;
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		*labels[i] =
			arena_strdup(&crash->snapshot.arena, db_text(rows, COLUMN_LABELS + (int)i));
	read_labels(rows->db, db_uint(rows, COLUMN_SEQ), crash);
	stored_crash_finish(crash);
}
