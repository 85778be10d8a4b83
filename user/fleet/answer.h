/* ClickHouse's answer to a SELECT, in the format RowBinary. Each column is a UInt64 or a String. */
#pragma once

#include "fleet/clickhouse.h"
#include "store/archive.h"

/* Empty when zeroed. */
struct fleet_answer {
	struct strbuf bytes;
	struct archive archive;
	struct clickhouse *client;
};

#define AUTO_ANSWER CLEANUP(free_pointer) struct fleet_answer /* bytes.data comes first */

/* Replaces the answer, which has no rows if this fails. */
int fleet_ask(struct clickhouse *client, struct fleet_answer *answer, struct error *error,
	      const char *format, ...) PRINTF_LIKE(4);

bool answer_has_row(const struct fleet_answer *answer);
uint64_t answer_number(struct fleet_answer *answer);
/* These point into the answer, and have no NUL. */
const char *answer_bytes(struct fleet_answer *answer, size_t *size);
/* The tables have "" for what is not known, which gives NULL. */
const char *answer_text(struct fleet_answer *answer, struct arena *arena);
/* Fails if more was taken than the answer has. */
int answer_check(const struct fleet_answer *answer, struct error *error);

/* Adds an item to a list with commas. */
void sql_list_number(struct strbuf *list, uint64_t number);
void sql_list_text(struct strbuf *list, const char *text);
/* For a long list of numbers as %s. 18.16 parses one string much sooner than many literals. */
#define SQL_NUMBER_SET "(SELECT toUInt64(arrayJoin(splitByChar(',', '%s'))))"
