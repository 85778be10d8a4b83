/* Talks to one ClickHouse server over HTTP or HTTPS. A client belongs to one thread at a time. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

#define FLEET_DEFAULT_DATABASE "faulttrace"

struct clickhouse_options {
	const char *url;
	const char *database, *credentials_file, *ca_file; /* or NULL */
};

struct clickhouse;

/* These check one option each, without the network. */
int clickhouse_check_url(const char *url, struct error *error);
int clickhouse_check_name(const char *name, struct error *error);
int clickhouse_check_credentials(const char *path, struct error *error);
int clickhouse_check_ca_file(const char *path, struct error *error);

/* It connects only when it is used. Once *cancel is set, if there is one, requests soon fail. */
int clickhouse_create(const struct clickhouse_options *options, const bool *cancel,
		      struct clickhouse **client, struct error *error);
void clickhouse_destroy(struct clickhouse *client);

/* The URL with no password in it. */
const char *clickhouse_name(const struct clickhouse *client);
const char *clickhouse_database(const struct clickhouse *client);

/* Replaces the answer, which is empty if this fails. */
int clickhouse_query(struct clickhouse *client, struct strbuf *answer, struct error *error,
		     const char *format, ...) PRINTF_LIKE(4);
/* For an answer that makes no sense. */
int clickhouse_impostor(const struct clickhouse *client, struct error *error);

/*
 * Inserts lines of JSON, and returns once every shard has its own. -EBADMSG means that the server
 * refused something in the rows. After any failure, some of them may be stored.
 */
int clickhouse_insert(struct clickhouse *client, const char *table, const char *rows, size_t size,
		      struct error *error);

/* Writes text as a literal. */
void clickhouse_quote(struct strbuf *sql, const char *text);
