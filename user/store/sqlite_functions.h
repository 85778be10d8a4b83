/* What the store calls in SQLite, as a list for base/library.h. */
#pragma once

/* clang-format off */
#define SQLITE(X)                                                                            \
	X(sqlite3_open_v2) X(sqlite3_close_v2) X(sqlite3_busy_timeout) X(sqlite3_file_control) \
	X(sqlite3_errmsg) X(sqlite3_system_errno) X(sqlite3_exec) X(sqlite3_prepare_v2)      \
	X(sqlite3_bind_int64) X(sqlite3_bind_text) X(sqlite3_bind_blob64) X(sqlite3_step)    \
	X(sqlite3_reset) X(sqlite3_clear_bindings) X(sqlite3_finalize) X(sqlite3_column_int64) \
	X(sqlite3_column_text) X(sqlite3_column_blob) X(sqlite3_column_bytes)                 \
	X(sqlite3_db_config) X(sqlite3_libversion_number)
/* clang-format on */
