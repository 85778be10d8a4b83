/*
 * What a store holds, for the files that write and read it. docs/store.md describes the tables.
 * Changing them needs a new version, and the old one must go on being read.
 */
#pragma once

#include "model/crash_query.h"
#include "store/db.h"

#define STORE_VERSION 2
#define STORE_FILE "crashes.db"
#define SPOOL_SUFFIX "-spool"

/* The label that has the process's name. In a tally of several names, its value is empty. */
#define COMM_LABEL "comm"

/* Fails unless it is a store that we can read. One that is still empty is version 0. */
int schema_check(struct db *db, const char *path, uint64_t *version, struct error *error);
/* For the writer: creates the tables, or migrates those of an older version. */
void schema_upgrade(struct db *db, uint64_t version, size_t page_size);
/* For a reader: empty tables in memory stand in for those that an older version lacks. */
int schema_emulate(struct db *db, uint64_t version, struct error *error);

/* A blob is the version of its crash format, its size, and what crash_encode() gave, deflated. */
void blob_pack(const struct strbuf *encoded, struct strbuf *blob);

/* Selects what schema_read_crash() takes. Continue with WHERE. */
#define SELECT_CRASH                                                                              \
	"SELECT brief, (SELECT crash FROM samples WHERE samples.seq = crashes.seq), kind, time, " \
	"first, count, seq, id, signature, host, exe, boot, unit, container, pod, module, "       \
	"build_id FROM crashes "

/* Fills in a zeroed crash. If its report is damaged, it has the labels and a note that says so. */
void schema_read_crash(struct db_rows *rows, struct stored_crash *crash);
