/*
 * The writing end of a host's store. Any thread may use it.
 *
 * The size cap holds for the files on disk at every moment. SQLite is told the most pages that the
 * database may have. Its log has a share of its own, and no transaction begins unless the largest
 * that there can be would fit in what is left of that.
 */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "model/crash_query.h"
#include "store/db.h"
#include "store/directory.h"
#include "store/entry.h"

#define STORE_DEFAULT_PATH "/var/lib/faulttrace"
#define STORE_MIN_SIZE (256 << 10)
#define STORE_BATCH 128

struct store_options {
	const char *path;
	uint64_t max_size;
	gid_t group; /* that may read it, or 0 */
};

/* Its members are for the files of this folder. */
struct store {
	pthread_mutex_t lock;
	struct db *db;
	char *directory;
	gid_t group;
	int claim_fd, in_use_fd;
	struct store_inodes inodes; /* of the files that db has open */
	uint64_t removals;
	struct crash_gap pending_gap; /* to be recorded, if its `first` is set */
	uint64_t next_heartbeat;      /* 0 until the daemon is watching */
	uint64_t page_size, max_size;
	uint64_t capacity;	   /* for the database */
	uint64_t checkpoint_above; /* a larger log is emptied before a transaction */
};

int store_open(const struct store_options *options, struct store **store, struct error *error);
/* Applies a new size and group. */
int store_configure(struct store *store, const struct store_options *options, struct error *error);
void store_close(struct store *store);

/*
 * Call it when the daemon begins to watch, and then about once a second. It records that we are
 * watching, and makes a new store if the files have been removed. It fails only if it cannot.
 */
int store_maintain(struct store *store, struct error *error);

/*
 * Stores the first entries in one transaction, and returns how many, or -errno. 0 means that the
 * files were removed meanwhile: call it again.
 */
int store_add(struct store *store, struct store_entry *const *entries, size_t count,
	      struct error *error);

struct store_figures {
	uint64_t bytes, max_size, removals;
	bool counted; /* whether the rest could be read */
	uint64_t groups, crashes, evicted, evicted_unshipped;
};

struct store_figures store_figures(struct store *store);

/* For this folder, with the lock held. End it with db_end_transaction(). */
void store_begin(struct store *store);
