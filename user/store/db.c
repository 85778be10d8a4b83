#include "store/db.h"

#include <errno.h>
#include <sqlite3.h>

#include "base/library.h"
#include "base/map.h"
#include "store/sqlite_functions.h"

#define WRITER_TIMEOUT_MS 1000
#define READER_TIMEOUT_MS 10000
#define OLDEST_VERSION 3033000 /* for UPDATE FROM */

struct db {
	struct {
		SQLITE(LIBRARY_POINTER)
	} api;
	sqlite3 *handle;
	char *path;
	struct map statements;
	int failure;
	struct error error;
};

void db_fail(struct db *db, int code, const char *why)
{
	if (db->failure)
		return;
	db->failure = error_set(&db->error, code, "cannot use %s: %s", db->path, why);
	if (code == EBADMSG)
		error_hint(&db->error, "it is damaged: move its directory aside to start anew, and "
				       "try sqlite3's .recover on it");
	else if (code == ENOSPC)
		error_hint(&db->error, "make room on its file system");
}

/* Whether the call went well. */
static bool check(struct db *db, int status)
{
	int system = db->api.sqlite3_system_errno(db->handle), code = EIO;
	AUTO_STRBUF why = {};

	if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
		return true;
	if (status == SQLITE_FULL ||
	    (status == SQLITE_IOERR && (system == ENOSPC || system == EDQUOT)))
		code = ENOSPC;
	else if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB)
		code = EBADMSG;
	else if (status == SQLITE_BUSY)
		code = EBUSY;
	strbuf_puts(&why, db->api.sqlite3_errmsg(db->handle));
	if (system && (status == SQLITE_IOERR || status == SQLITE_CANTOPEN))
		strbuf_printf(&why, " (%s)", strerror(system));
	db_fail(db, code, strbuf_string(&why));
	return false;
}

int db_open(const char *path, bool writable, struct db **opened, struct error *error)
{
	struct db *db = *opened = must_calloc(1, sizeof(*db));
	int flags = writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY, keep = true;
	int result = library_load("libsqlite3.so.0", "libsqlite3-0", SQLITE(LIBRARY_NAME), &db->api,
				  error);

	if (result)
		return result;
	if (db->api.sqlite3_libversion_number() < OLDEST_VERSION)
		return error_set(error, ENOTSUP,
				 "the store needs SQLite 3.33 or later; upgrade it");
	/* Debian's build takes a name that starts with file: for a URI. */
	db->path = path ? must_printf("%s%s", path[0] == '/' ? "" : "./", path)
			: must_strdup(":memory:");
	if (check(db, db->api.sqlite3_open_v2(db->path, &db->handle, flags, NULL))) {
		db->api.sqlite3_busy_timeout(db->handle,
					     writable ? WRITER_TIMEOUT_MS : READER_TIMEOUT_MS);
		/* In a crafted store, a view named as a table could run for ever. */
		db->api.sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_VIEW, false, NULL);
		db->api.sqlite3_db_config(db->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, false, NULL);
		/* A reader who may not write could not make the log's files again. */
		db->api.sqlite3_file_control(db->handle, NULL, SQLITE_FCNTL_PERSIST_WAL, &keep);
	}
	return db_result(db, error);
}

void db_disconnect(struct db *db, const struct error *why)
{
	map_for_each(entry, &db->statements)
		db->api.sqlite3_finalize(entry->value);
	map_deinit(&db->statements);
	db->statements = (struct map){};
	if (db->handle)
		db->api.sqlite3_close_v2(db->handle);
	db->handle = NULL;
	db->failure = -EIO;
	db->error = *why;
}

void db_close(struct db *db)
{
	if (!db)
		return;
	db_disconnect(db, &db->error);
	free(db->path);
	free(db);
}

int db_result(struct db *db, struct error *error)
{
	int result = db->failure;

	if (result)
		*error = db->error;
	if (db->handle)
		db->failure = 0;
	return result;
}

void db_script(struct db *db, const char *format, ...)
{
	AUTO_FREE char *sql = FORMAT_ARGUMENTS(format);

	if (!db->failure)
		check(db, db->api.sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

int db_end_transaction(struct db *db, struct error *error)
{
	db_run(db, "COMMIT", "");
	if (db->failure)
		db->api.sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
	return db_result(db, error);
}

struct db_rows db_query_once(struct db *db, const char *format, ...)
{
	AUTO_FREE char *sql = FORMAT_ARGUMENTS(format);
	struct db_rows rows = { db };

	if (!db->failure)
		check(db, db->api.sqlite3_prepare_v2(db->handle, sql, -1, &rows.statement, NULL));
	return rows;
}

static int bind_one(struct db_rows *rows, int index, char type, va_list *args)
{
	typeof(rows->db->api) *api = &rows->db->api;
	const struct strbuf *bytes;

	if (type == 'i')
		return api->sqlite3_bind_int64(rows->statement, index, va_arg(*args, int64_t));
	if (type == 't')
		return api->sqlite3_bind_text(rows->statement, index, va_arg(*args, const char *),
					      -1, NULL);
	bytes = va_arg(*args, const struct strbuf *);
	return api->sqlite3_bind_blob64(rows->statement, index, bytes->data, bytes->size, NULL);
}

static struct db_rows start(struct db *db, const char *sql, const char *types, va_list *args)
{
	struct db_rows rows = { db, map_get(&db->statements, sql, strlen(sql)) };

	if (!rows.statement) {
		rows = db_query_once(db, "%s", sql);
		map_put(&db->statements, sql, strlen(sql), rows.statement);
	}
	rows.cached = true;
	for (int i = 0; types[i] && !db->failure; i++)
		check(db, bind_one(&rows, i + 1, types[i], args));
	return rows;
}

#define START(db, sql, types)                           \
	({                                              \
		struct db_rows started;                 \
		va_list args;                           \
		va_start(args, types);                  \
		started = start(db, sql, types, &args); \
		va_end(args);                           \
		started;                                \
	})

struct db_rows db_query(struct db *db, const char *sql, const char *types, ...)
{
	return START(db, sql, types);
}

void db_run(struct db *db, const char *sql, const char *types, ...)
{
	AUTO_ROWS rows = START(db, sql, types);

	while (db_next(&rows))
		continue;
}

uint64_t db_number(struct db *db, const char *sql, const char *types, ...)
{
	AUTO_ROWS rows = START(db, sql, types);

	return db_next(&rows) ? db_uint(&rows, 0) : 0;
}

bool db_next(struct db_rows *rows)
{
	int status = rows->db->failure ? SQLITE_DONE : rows->db->api.sqlite3_step(rows->statement);

	return check(rows->db, status) && status == SQLITE_ROW;
}

void db_rows_end(struct db_rows *rows)
{
	if (rows->statement && rows->cached) {
		rows->db->api.sqlite3_reset(rows->statement);
		rows->db->api.sqlite3_clear_bindings(rows->statement);
	} else if (rows->statement) {
		rows->db->api.sqlite3_finalize(rows->statement);
	}
	rows->statement = NULL;
}

uint64_t db_uint(struct db_rows *rows, int column)
{
	return rows->db->api.sqlite3_column_int64(rows->statement, column);
}

const char *db_text(struct db_rows *rows, int column)
{
	return (const char *)rows->db->api.sqlite3_column_text(rows->statement, column);
}

const void *db_blob(struct db_rows *rows, int column, size_t *size)
{
	const void *bytes = rows->db->api.sqlite3_column_blob(rows->statement, column);

	*size = rows->db->api.sqlite3_column_bytes(rows->statement, column);
	return bytes;
}

void db_quote(struct strbuf *sql, const char *text)
{
	strbuf_putc(sql, '\'');
	for (; *text; text++)
		strbuf_put(sql, *text == '\'' ? "''" : text, *text == '\'' ? 2 : 1);
	strbuf_putc(sql, '\'');
}
