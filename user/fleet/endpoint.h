/* Where a ClickHouse server is, and how to log in to it. Nothing here uses the network. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/strbuf.h"

#define FLEET_DEFAULT_DATABASE "faulttrace"

struct endpoint {
	const char *url;
	const char *database, *credentials_file, *ca_file; /* or NULL */
};

int endpoint_check_url(const char *url, struct error *error);
int endpoint_check_database(const char *name, struct error *error);
int endpoint_check_ca_file(const char *path, struct error *error);
/* Appends USER:PASSWORD. No error quotes it. */
int endpoint_read_credentials(const char *path, struct strbuf *line, struct error *error);

/* Checks it, and makes a copy that has a database, and a path in its URL. */
int endpoint_copy(const struct endpoint *from, struct arena *arena, struct endpoint *to,
		  struct error *error);
/* The URL with no password in it. */
const char *endpoint_name(const char *url, struct arena *arena);
