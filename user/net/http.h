/*
 * Makes HTTP and HTTPS requests, with libcurl. A client belongs to one thread at a time. It keeps
 * no connection: a server must not have to hold one for each host of a
 * fleet.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "base/vec.h"

enum http_status {
	HTTP_OK = 200,
	HTTP_REDIRECT = 300,
	HTTP_BAD_REQUEST = 400,
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
	HTTP_NOT_FOUND = 404,
	HTTP_REQUEST_TIMEOUT = 408,
	HTTP_CONFLICT = 409,
	HTTP_TOO_LARGE = 413,
	HTTP_TOO_MANY_REQUESTS = 429,
	HTTP_SERVER_ERROR = 500,
	HTTP_BAD_GATEWAY = 502,
	HTTP_UNAVAILABLE = 503,
	HTTP_GATEWAY_TIMEOUT = 504,
};

/* What these point to must outlive the client. */
struct http_options {
	const char *name;    /* of the server, for messages, with no secret in it */
	const char *ca_file; /* the only authorities to trust, or NULL for the system's */
	/*
	 * A client that has this is the daemon's: it takes only small and prompt answers, and once
	 * *cancel is set its requests soon fail.
	 */
	const bool *cancel;
};

struct http_request {
	const char *method; /* NULL for POST */
	const char *url;
	const char *body;   /* or NULL */
	const char *login;  /* USER:PASSWORD, or NULL */
	string_vec headers; /* each "Name: value" */
};

/* Empty when zeroed. */
struct http_answer {
	long status; /* 0 if none came */
	struct strbuf body, headers;
	uint64_t retry_after; /* what Retry-After asks for, in nanoseconds; or 0 */
	const char *redirect; /* where it leads, or NULL; valid until the next request */
};

#define AUTO_HTTP_ANSWER CLEANUP(http_answer_deinit) struct http_answer

struct http;

/* It loads libcurl only when it is used. */
struct http *http_create(const struct http_options *options);
void http_destroy(struct http *http);
/* Loads it now. */
int http_prepare(struct http *http, struct error *error);

/*
 * Fills in a zeroed answer, and follows no redirect. Succeeds whatever the status is, and even if
 * an answer that is no success was cut short. -EFBIG if one that is was too large, with no hint.
 */
int http_send(struct http *http, const struct http_request *request, struct http_answer *answer,
	      struct error *error);

/*
 * Writes a large answer to a file. It may take ten minutes, and follows redirects, but none from
 * HTTPS to HTTP. No error names the server. It gives -ENOENT for a 404, -EFBIG past the limit,
 * -EHOSTUNREACH if the server is away or too slow, -ECANCELED, or else -EIO.
 */
int http_download(struct http *http, const char *url, int fd, uint64_t limit, struct error *error);

void http_answer_deinit(struct http_answer *answer);
/* The value of the first header that begins so, as "Content-Type:" does; to free. Or NULL. */
char *http_answer_header(const struct http_answer *answer, const char *start);

static inline bool http_succeeded(const struct http_answer *answer)
{
	return answer->status >= HTTP_OK && answer->status < HTTP_REDIRECT;
}
