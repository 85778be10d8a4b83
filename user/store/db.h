/*
 * A SQLite database, for one thread at a time. The first failure sticks: later statements do
 * nothing and yield no rows, so a run of them is checked once, by db_result().
 *
 * A statement's parameters are described by a string, with a letter for each:
 * i for a uint64_t, t for text or NULL, and b for a const struct strbuf *.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

struct db;

struct db_rows {
	struct db *db;
	struct sqlite3_stmt *statement;
	bool cached;
};

#define AUTO_ROWS CLEANUP(db_rows_end) struct db_rows

/* The file must exist; with no path, it is all in memory. Close the database even on failure. */
int db_open(const char *path, bool writable, struct db **db, struct error *error);
void db_close(struct db *db);
/* Closes the files. From then on, every statement fails with that error. */
void db_disconnect(struct db *db, const struct error *why);

/* Returns the first failure since the last call, and forgets it. -ENOSPC is the disk or the cap. */
int db_result(struct db *db, struct error *error);
/* For a failure that SQLite cannot know of. */
void db_fail(struct db *db, int code, const char *why);

/* Any number of statements, with no parameters. */
void db_script(struct db *db, const char *format, ...) PRINTF_LIKE(2);
/* These keep the statement for next time, so its text must be one of a fixed few. */
void db_run(struct db *db, const char *sql, const char *types, ...);
uint64_t db_number(struct db *db, const char *sql, const char *types, ...);
struct db_rows db_query(struct db *db, const char *sql, const char *types, ...);
/* For a statement whose text varies. It is not kept. */
struct db_rows db_query_once(struct db *db, const char *format, ...) PRINTF_LIKE(2);

bool db_next(struct db_rows *rows);
void db_rows_end(struct db_rows *rows);
/* What these point to lasts until the next row. */
uint64_t db_uint(struct db_rows *rows, int column);
const char *db_text(struct db_rows *rows, int column);
const void *db_blob(struct db_rows *rows, int column, size_t *size);

/* Commits or, after a failure, rolls back; and returns db_result(). */
int db_end_transaction(struct db *db, struct error *error);

/* Writes text as a literal. */
void db_quote(struct strbuf *sql, const char *text);
