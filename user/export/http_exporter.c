#include "export/http_exporter.h"

#include <errno.h>
#include <strings.h>

#include "base/text.h"
#include "net/json_answer.h"

#define MAX_QUOTE 300
/* A server may quote a part of a secret, so each of its words is looked for. */
#define WORD_BREAKS " /?&=:@,"
#define SHORTEST_SECRET 6

/* The settings' files, as they are now. */
struct credentials {
	struct arena arena;
	struct strbuf login;
	string_vec headers;
};

static void credentials_deinit(struct credentials *credentials)
{
	strbuf_deinit(&credentials->login);
	vec_free(&credentials->headers);
	arena_deinit(&credentials->arena);
}

/* For each request, so that a key can be changed under a running daemon. */
static int read_credentials(const struct destination *settings, struct credentials *credentials,
			    struct error *error)
{
	const char *login_file = settings->server.credentials_file;
	int result = 0;

	if (login_file)
		result = endpoint_read_credentials(login_file, &credentials->login, error);
	if (!result && settings->headers_file)
		result = endpoint_read_headers(settings->headers_file, &credentials->arena,
					       &credentials->headers, error);
	return result;
}

void http_exporter_init(struct http_exporter *e, const struct exporter *operations,
			const struct destination *settings, const char *url)
{
	e->exporter = *operations;
	e->exporter.destination = endpoint_origin(url, &e->arena);
	e->exporter.destroy = http_exporter_destroy;
	e->settings = settings;
	e->url = arena_strdup(&e->arena, url);
	e->http = http_create(&(struct http_options){ .name = e->exporter.destination,
						      .ca_file = settings->server.ca_file,
						      .cancel = &e->exporter.cancelled });
	vec_push(&e->secrets, endpoint_login(settings->server.url, &e->arena));
}

void http_exporter_destroy(struct exporter *exporter)
{
	struct http_exporter *e = (struct http_exporter *)exporter;

	http_destroy(e->http);
	vec_free(&e->headers);
	vec_free(&e->secrets);
	arena_deinit(&e->arena);
	free(e);
}

static bool gives_away(const char *said, const char *secret)
{
	AUTO_FREE char *words = must_strdup(secret);

	for (char *rest = words, *word; (word = strsep(&rest, WORD_BREAKS));)
		if (strlen(word) >= SHORTEST_SECRET && strstr(said, word))
			return true;
	return false;
}

char *http_exporter_quote(const struct http_exporter *e, const char *said)
{
	CLEANUP(credentials_deinit) struct credentials credentials = {};
	struct error ignored;
	/* A login is sent in Base64, where none of its words shows. */
	bool unsafe = !said || !said[0] || strcasestr(said, "Basic ") ||
		      read_credentials(e->settings, &credentials, &ignored) ||
		      gives_away(said, strbuf_string(&credentials.login));

	vec_for_each(secret, &e->secrets)
		unsafe = unsafe || gives_away(said, *secret);
	vec_for_each(header, &credentials.headers)
		unsafe = unsafe || gives_away(said, strchr(*header, ':'));
	return unsafe ? NULL
		      : must_printf("%.*s", (int)MIN(strcspn(said, "\r\n"), MAX_QUOTE), said);
}

static void explain_status(const struct http_exporter *e, const struct http_answer *answer,
			   struct error *error)
{
	const char *body = answer->body.data;
	bool is_login = answer->status == HTTP_UNAUTHORIZED || answer->status == HTTP_FORBIDDEN;
	/* The first is OTLP's, and the second Sentry's. */
	AUTO_FREE char *message =
		json_answer_find(body, "message") ?: json_answer_find(body, "detail");
	AUTO_FREE char *quote =
		is_login || body[0] == '<' ? NULL : http_exporter_quote(e, message ?: body);

	error_set(error, EIO, "%s answered %ld%s%s", e->exporter.destination, answer->status,
		  quote ? ": " : "", quote ?: "");
	if (is_login)
		error_hint(error, "check its key or login, and their rights");
	else if (answer->status == HTTP_NOT_FOUND)
		error_hint(error, "check the path in its URL");
	else if (answer->status < HTTP_BAD_REQUEST)
		error_hint(error, "redirects are not followed; give the URL that it leads to");
}

int http_exporter_post(struct http_exporter *e, const char *body, struct http_answer *answer,
		       struct error *error)
{
	CLEANUP(credentials_deinit) struct credentials credentials = {};
	struct http_request request = { .url = e->url, .body = body };
	int result = read_credentials(e->settings, &credentials, error);

	vec_for_each(header, &e->headers)
		vec_push(&credentials.headers, *header);
	request.headers = credentials.headers;
	request.login = credentials.login.size ? strbuf_string(&credentials.login) : NULL;
	result = result ?: http_send(e->http, &request, answer, error);
	/* It has the crash, and would have it twice if we tried again. */
	if (result == -EFBIG && http_succeeded(answer))
		result = 0;
	if (result || http_succeeded(answer))
		return result;
	e->exporter.pause = answer->retry_after;
	explain_status(e, answer, error);
	return answer->status < HTTP_BAD_REQUEST ? -EIO : 0;
}

int http_exporter_refuse_page(const struct http_exporter *e, const struct http_answer *answer,
			      struct error *error)
{
	const char *body = answer->body.data;

	if (!http_succeeded(answer) || body[strspn(body, " \t\r\n")] != '<')
		return 0;
	error_set(error, EIO, "%s answered with a web page", e->exporter.destination);
	error_hint(error, "check that its URL does not lead to a proxy's own page");
	return -EIO;
}
