#include "store/store.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/statvfs.h>

#include "base/lock.h"
#include "model/dates.h"
#include "store/gaps.h"
#include "store/retention.h"
#include "store/rows.h"
#include "store/schema.h"
#include "store/spool.h"

#define MIB (1ULL << 20)
#define LARGEST_TRANSACTION (12 * MIB)
#define LOG_SHARE (LARGEST_TRANSACTION + 4 * MIB)
#define LARGEST_SAMPLE (4 * MIB)
#define OTHER_FILES_SIZE (44 << 10) /* the log's index, and the directory */
#define SMALL_STORE (8 * MIB)
#define VACUUM_PAGES "512"

#define ROW_OVERHEAD 512 /* its labels and its index entries */
#define SPLIT_PAGES 12	 /* that any insertion may need, for its tables and indexes to grow */

/* When a group has all its samples, a new one takes an old one's place at most this often. */
#define RESAMPLE_NS NS_PER_MINUTE
/* After a SIGKILL, the time when the daemon went down is known to within this. */
#define HEARTBEAT_NS NS_PER_MINUTE

void store_begin(struct store *store)
{
	if (store_file_size(store->directory, "-wal") > store->checkpoint_above &&
	    db_number(store->db, "PRAGMA wal_checkpoint(TRUNCATE)", ""))
		db_fail(store->db, EBUSY, "a reader is keeping its log from being emptied");
	db_run(store->db, "BEGIN IMMEDIATE", "");
}

/* A small store's log gets half the cap. Any transaction fits, as it logs each page only once. */
static void divide_size(struct store *store, uint64_t max_size)
{
	uint64_t both = max_size - OTHER_FILES_SIZE - spool_size(max_size) - max_size / 1024,
		 log = MIN(both / 2, LOG_SHARE);

	store->max_size = max_size;
	store->capacity = both - log - log / 32;
	store->checkpoint_above = log == LOG_SHARE ? LOG_SHARE - LARGEST_TRANSACTION : 0;
}

/* After the cap has been lowered. */
static int shrink(struct store *store, struct error *error)
{
	uint64_t limit = store->capacity / store->page_size;
	int result = retention_make_space(store, 0, true, error);

	while (!result && db_number(store->db, "PRAGMA page_count", "") > limit &&
	       db_number(store->db, "PRAGMA freelist_count", "")) {
		store_begin(store);
		db_run(store->db, "PRAGMA incremental_vacuum(" VACUUM_PAGES ")", "");
		result = db_end_transaction(store->db, error);
	}
	if (result)
		return result;
	db_script(store->db, "PRAGMA wal_checkpoint(TRUNCATE); PRAGMA max_page_count = %" PRIu64,
		  limit);
	return db_result(store->db, error);
}

static int configure(struct store *store, const struct store_options *options, struct error *error)
{
	int result = store_directory_secure(store->directory, options->group, error);

	store->group = options->group;
	if (result || (options->max_size == store->max_size && store->inodes.database))
		return result;
	divide_size(store, options->max_size);
	spool_reserve(store);
	result = shrink(store, error);
	/* A full disk or a reader only puts it off: each addition makes room too. */
	if (result != -ENOSPC && result != -EBUSY)
		return result;
	warning_print(error);
	db_script(store->db, "PRAGMA max_page_count = %" PRIu64,
		  store->capacity / store->page_size);
	return db_result(store->db, error);
}

int store_configure(struct store *store, const struct store_options *options, struct error *error)
{
	HOLD(&store->lock);

	return configure(store, options, error);
}

static int open_database(struct store *store, uint64_t max_size, struct error *error)
{
	AUTO_FREE char *path = must_printf("%s/" STORE_FILE, store->directory);
	uint64_t version = 0;
	int result = db_open(path, true, &store->db, error)
			     ?: schema_check(store->db, path, &version, error);

	if (result)
		return result;

	/* A row must be in the outbox on disk before it is sent, even if the power fails. */
	db_script(store->db, "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
			     "PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 0;"
			     "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY;"
			     "PRAGMA cache_spill = OFF; PRAGMA cache_size = -512");
	schema_upgrade(store->db, version, max_size < SMALL_STORE ? 1024 : 4096);
	db_script(store->db, "PRAGMA journal_mode = WAL");
	store->page_size = db_number(store->db, "PRAGMA page_size", "");
	return db_result(store->db, error);
}

static void close_files(struct store *store, const struct error *why)
{
	if (store->db)
		db_disconnect(store->db, why);
	close_fd(&store->claim_fd);
	close_fd(&store->in_use_fd);
	store->inodes = (struct store_inodes){};
}

static int open_files(struct store *store, const struct store_options *options, struct error *error)
{
	int result;

	store->claim_fd = store_directory_claim(options->path, error);
	result = MIN(store->claim_fd, 0)
			 ?: store_directory_secure(options->path, options->group, error);
	if (!result) {
		db_close(store->db);
		result = open_database(store, options->max_size, error)
				 ?: configure(store, options, error);
	}
	if (result) {
		close_files(store, error);
		return result;
	}
	store->in_use_fd = store_directory_mark_in_use(options->path);
	store->inodes = store_directory_inodes(options->path);
	return 0;
}

int store_open(const struct store_options *options, struct store **opened, struct error *error)
{
	struct store *store = must_calloc(1, sizeof(*store));
	int result;

	pthread_mutex_init(&store->lock, NULL);
	store->directory = must_strdup(options->path);
	store->in_use_fd = -1;
	result = open_files(store, options, error);
	if (result) {
		store_close(store);
		return result;
	}
	store->pending_gap =
		(struct crash_gap){ .kind = GAP_DOWN, .first = gaps_watched_until(store->db) };
	*opened = store;
	return 0;
}

/* If it fails, as on a full disk, the next one does the same work. */
static void write_heartbeat(struct store *store)
{
	struct crash_gap *gap = &store->pending_gap;
	uint64_t now = clock_ns(CLOCK_REALTIME);
	struct error ignored;

	gap->last = gap->last ?: now;
	store_begin(store);
	if (gap->first)
		gaps_record(store->db, *gap);
	db_run(store->db, "UPDATE totals SET watched_until = ?", "i", now);
	if (!db_end_transaction(store->db, &ignored))
		gap->first = 0;
	store->next_heartbeat = monotonic_ns() + HEARTBEAT_NS;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	if (store->next_heartbeat)
		write_heartbeat(store);
	db_close(store->db);
	close_fd(&store->claim_fd);
	close_fd(&store->in_use_fd);
	free(store->directory);
	free(store);
}

static bool files_are_in_place(const struct store *store)
{
	struct store_inodes now = store_directory_inodes(store->directory);

	return now.database && !memcmp(&now, &store->inodes, sizeof(now));
}

/* The files are still open, so the log can be saved if the database was left or moved. */
static void abandon_files(struct store *store)
{
	bool removed = store_directory_inodes(store->directory).database != store->inodes.database;
	uint64_t now = clock_ns(CLOCK_REALTIME);
	struct error why;

	if (removed) {
		store->removals++;
		store->pending_gap = (struct crash_gap){
			.kind = GAP_REMOVED,
			.first = db_number(store->db, "SELECT min(first) FROM crashes", "") ?: now,
			.last = now,
			.count = db_number(store->db, "SELECT sum(count) FROM groups", ""),
		};
		error_set(&why, ENOENT,
			  "the store in %s was removed or replaced, with its %" PRIu64
			  " crashes; starting a new one",
			  store->directory, store->pending_gap.count);
	} else {
		error_set(&why, ENOENT, "the log of the store in %s was removed; making it again",
			  store->directory);
	}
	warning_print(&why);
	db_run(store->db, "PRAGMA wal_checkpoint(TRUNCATE)", "");
	/* SQLite would apply the old log to whatever database now has the name. */
	if (removed)
		store_directory_remove_log(store->directory, &store->inodes);
	close_files(store, &why);
}

static int reopen_if_removed(struct store *store, struct error *error)
{
	struct store_options options = { .path = store->directory,
					 .max_size = store->max_size,
					 .group = store->group };
	int result;

	if (files_are_in_place(store))
		return 0;
	if (store->inodes.database)
		abandon_files(store);
	result = open_files(store, &options, error);
	if (!result)
		write_heartbeat(store);
	return result;
}

int store_maintain(struct store *store, struct error *error)
{
	HOLD(&store->lock);
	int result = reopen_if_removed(store, error);

	if (!result && monotonic_ns() >= store->next_heartbeat)
		write_heartbeat(store);
	return result;
}

/* A group's first few, one from each new build or unit, and now and then a fresh one. */
static bool wants_sample(struct store *store, const struct store_entry *entry)
{
	AUTO_ROWS rows =
		db_query(store->db,
			 "SELECT count(*), max(time), max(build_id IS ?2 AND unit IS ?3) "
			 "FROM samples JOIN crashes USING (seq) WHERE samples.signature = ?1",
			 "ttt", entry->signature, entry->meta.build_id, entry->meta.unit);
	uint64_t age;

	if (!db_next(&rows))
		return false;
	age = entry->time - db_uint(&rows, 1);
	return db_uint(&rows, 0) < GROUP_SAMPLES || age >= RESAMPLE_NS ||
	       (!db_uint(&rows, 2) && age >= NS_PER_SECOND);
}

/* What goes into one transaction. Only its last entry can have a sample. */
struct batch {
	struct store_entry *const *entries;
	size_t count;
	uint64_t row_bytes;
	struct strbuf sample;
	bool has_new_group;
};

static void plan(struct store *store, struct batch *batch, size_t available)
{
	while (batch->count < MIN(available, STORE_BATCH) && !batch->sample.size &&
	       batch->row_bytes < MIN(store->capacity / 32, MIB)) {
		struct store_entry *entry = batch->entries[batch->count++];
		bool unseen = !db_number(store->db, "SELECT 1 FROM groups WHERE signature = ?", "t",
					 entry->signature);

		entry->new_group = unseen && !rows_would_be_heir(store->db, entry);
		batch->has_new_group |= unseen;
		batch->row_bytes +=
			entry->brief.size + store_entry_label_bytes(entry) + ROW_OVERHEAD;
		if (entry->sample.size && wants_sample(store, entry))
			blob_pack(&entry->sample, &batch->sample);
		if (batch->sample.size > MIN(store->capacity / 3, LARGEST_SAMPLE))
			batch->sample.size = 0;
		if (unseen)
			break;
	}
}

/*
 * Only a new group pushes other groups out. It then leaves some room free as well, in which the
 * groups that are there can grow and be folded again without costing anyone else a crash.
 */
static int make_space(struct store *store, struct batch *batch, uint64_t margin,
		      struct error *error)
{
	uint64_t rows = 2 * batch->row_bytes + SPLIT_PAGES * store->page_size + margin;
	uint64_t all = rows + batch->sample.size + batch->sample.size / 64;
	int result =
		retention_make_space(store, batch->has_new_group ? all + store->capacity / 8 : all,
				     batch->has_new_group, error);

	if (result || retention_free_bytes(store) >= all)
		return result;
	batch->sample.size = 0;
	return retention_make_space(store, rows, true, error);
}

static void insert(struct store *store, const struct store_entry *entry,
		   const struct strbuf *sample)
{
	rows_insert(store->db, entry, sample);
	if (sample)
		retention_trim_samples(store, entry->signature, GROUP_SAMPLES);
}

static int write_batch(struct store *store, const struct batch *batch, struct error *error)
{
	store_begin(store);
	for (size_t i = 0; i < batch->count; i++) {
		const struct store_entry *entry = batch->entries[i];

		/* A commit can report a failure, and have been made all the same. */
		if (!db_number(store->db, "SELECT 1 FROM crashes WHERE id = ?", "t", entry->id))
			insert(store, entry,
			       i + 1 == batch->count && batch->sample.size ? &batch->sample : NULL);
	}
	return db_end_transaction(store->db, error);
}

static bool disk_has_space(const struct store *store)
{
	struct statvfs disk;

	return !statvfs(store->directory, &disk) && disk.f_bavail * disk.f_frsize > LOG_SHARE;
}

static int write_batch_with_retry(struct store *store, struct batch *batch, struct error *error)
{
	int result = make_space(store, batch, 0, error) ?: write_batch(store, batch, error);

	if (result != -ENOSPC)
		return result;
	/* A full disk has no room for more log, but emptying the log makes some. */
	db_run(store->db, "PRAGMA wal_checkpoint(TRUNCATE)", "");
	result = db_result(store->db, error);
	/* Or it was the cap, and long labels made the rows larger than was reckoned. */
	if (!result && disk_has_space(store))
		result = make_space(store, batch, MIN(store->capacity / 4, MIB), error);
	return result ?: write_batch(store, batch, error);
}

int store_add(struct store *store, struct store_entry *const *entries, size_t count,
	      struct error *error)
{
	HOLD(&store->lock);
	struct batch batch = { entries };
	struct error ignored;
	int result = reopen_if_removed(store, error);

	if (result)
		return result;
	plan(store, &batch, count);
	result = db_result(store->db, error) ?: write_batch_with_retry(store, &batch, error);
	strbuf_deinit(&batch.sample);
	if (!result && !files_are_in_place(store))
		return 0;
	/* The entries are stored even if folding fails, and the next addition tries again. */
	for (size_t i = 0; !result && i < batch.count; i++)
		retention_fold_loop(store, entries[i]->signature, &ignored);
	return result ?: (int)batch.count;
}

struct store_figures store_figures(struct store *store)
{
	HOLD(&store->lock);
	struct store_figures figures = {
		.bytes = store_file_size(store->directory, "") +
			 store_file_size(store->directory, "-wal") +
			 store_file_size(store->directory, "-shm") +
			 store_file_size(store->directory, SPOOL_SUFFIX),
		.max_size = store->max_size,
		.removals = store->removals,
	};
	AUTO_ROWS rows = db_query(store->db,
				  "SELECT groups, crashes, evicted, evicted_unshipped FROM (SELECT "
				  "count(*) AS groups, "
				  "sum(count) AS crashes FROM groups), totals",
				  "");
	struct error ignored;

	figures.counted = db_next(&rows);
	if (figures.counted) {
		figures.groups = db_uint(&rows, 0);
		figures.crashes = db_uint(&rows, 1);
		figures.evicted = db_uint(&rows, 2);
		figures.evicted_unshipped = db_uint(&rows, 3);
	}
	db_result(store->db, &ignored);
	return figures;
}
