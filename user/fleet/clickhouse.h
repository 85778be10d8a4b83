/* Talks to one ClickHouse server over HTTP or HTTPS. A client belongs to one thread at a time. */
#pragma once

#include "net/endpoint.h"

struct clickhouse;

/*
 * It connects only when it is used. A client with `cancel` is the daemon's: it takes only small and
 * prompt answers, and once *cancel is set its requests soon fail. Destroy it even on failure.
 */
int clickhouse_create(const struct endpoint *endpoint, const bool *cancel,
		      struct clickhouse **client, struct error *error);
void clickhouse_destroy(struct clickhouse *client);

/* The URL with no password in it. */
const char *clickhouse_name(const struct clickhouse *client);
const char *clickhouse_database(const struct clickhouse *client);

/*
 * Replaces the answer, which is empty if this fails. -EACCES means that ClickHouse does not let us
 * ask, and -EPERM that something in front of it does not.
 */
int clickhouse_query(struct clickhouse *client, struct strbuf *answer, struct error *error,
		     const char *format, ...) PRINTF_LIKE(4);
/* Fails unless ClickHouse is what answers. Without it, an empty answer proves nothing. */
int clickhouse_ping(struct clickhouse *client, struct error *error);
/* For an answer that makes no sense. */
int clickhouse_wrong_answer(const struct clickhouse *client, struct error *error);

/*
 * Inserts lines of JSON, and returns once every shard has its own. -EBADMSG means that the server
 * refused something in the rows. After any failure, some of them may be stored. Success is
 * only an empty 200, which a proxy may give too: `acknowledged` says if ClickHouse's headers came.
 */
int clickhouse_insert(struct clickhouse *client, const char *table, const char *rows,
		      bool *acknowledged, struct error *error);

/* Writes text as a literal. */
void clickhouse_quote(struct strbuf *sql, const char *text);
