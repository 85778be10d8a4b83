/* Where a server is, and how to log in to it. Nothing here uses the network. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/strbuf.h"
#include "base/vec.h"

#define FLEET_DEFAULT_DATABASE "faulttrace"

struct endpoint {
	const char *url;
	const char *database, *credentials_file, *ca_file; /* or NULL */
};

/* No error quotes the URL. A whole one may have a query; to a base we add a path or a query. */
int endpoint_check_whole_url(const char *url, const char *hint, struct error *error);
int endpoint_check_base_url(const char *url, const char *hint, struct error *error);
/* The same, with a hint for ClickHouse. */
int endpoint_check_url(const char *url, struct error *error);
int endpoint_check_database(const char *name, struct error *error);
int endpoint_check_ca_file(const char *path, struct error *error);
/* These append USER:PASSWORD; a bearer token; and each "Name: value". No error quotes them. */
int endpoint_read_credentials(const char *path, struct strbuf *line, struct error *error);
int endpoint_read_token(const char *path, struct strbuf *token, struct error *error);
int endpoint_read_headers(const char *path, struct arena *arena, string_vec *headers,
			  struct error *error);

/* Checks it, and makes a copy that has a database, and a path in its URL. */
int endpoint_copy(const struct endpoint *from, struct arena *arena, struct endpoint *to,
		  struct error *error);
/* The URL with no password in it. */
const char *endpoint_name(const char *url, struct arena *arena);
/* Its parts: the scheme, host and port; what comes before its @; and all after the port. */
const char *endpoint_origin(const char *url, struct arena *arena);
const char *endpoint_login(const char *url, struct arena *arena);
const char *endpoint_path(const char *url);
