/*
 * What the exporters that post JSON have in common: logging in, and saying what went wrong without
 * giving a secret away. Each embeds this as its first member, and classes the answers itself.
 */
#pragma once

#include "export/destinations.h"
#include "net/http.h"

struct http_exporter {
	struct exporter exporter;
	const struct destination *settings;
	struct arena arena;
	struct http *http;
	const char *url;
	string_vec headers; /* for every request */
	string_vec secrets; /* besides those of the settings' files */
};

/* Sets it up to post to the URL, of which messages give only the scheme, host and port. */
void http_exporter_init(struct http_exporter *e, const struct exporter *operations,
			const struct destination *settings, const char *url);
void http_exporter_destroy(struct exporter *exporter);

/*
 * Fills in a zeroed answer, and the exporter's pause. Fails if there was no answer to go by: none,
 * or a redirect. Otherwise it sets the error if the status is no success, but returns 0.
 */
int http_exporter_post(struct http_exporter *e, const char *body, struct http_answer *answer,
		       struct error *error);
/* Fails if a success is a web page, as from a proxy that wants a login. */
int http_exporter_refuse_page(const struct http_exporter *e, const struct http_answer *answer,
			      struct error *error);
/* What a server said, fit for a log: its start, or NULL if it may hold a secret. To free. */
char *http_exporter_quote(const struct http_exporter *e, const char *said);
