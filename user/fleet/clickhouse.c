#include "fleet/clickhouse.h"

#include <ctype.h>
#include <errno.h>

#include "base/text.h"
#include "net/http.h"

#define MAX_COMPLAINT 400
#define OWN_HEADER "X-ClickHouse-"
#define PORT_HINT "check that this is ClickHouse's HTTP port, which is usually 8123"

struct clickhouse {
	struct http *http;
	struct arena arena;
	struct endpoint endpoint;
	const char *name;
	bool is_daemons;
	bool identified; /* the last answer had a header that only ClickHouse sends */
};

/* ClickHouse answers 500 to most things, so its own codes say what is at fault. */
#define ROW_ERRORS "6 25 26 27 38 41 53 69 70 72 117 128 130 131 153 190 321 349 395 407 469"
#define LOGIN_ERRORS "164 192 193 194 195 291 497 516"
#define SCHEMA_ERRORS "16 47 60 81"

int clickhouse_create(const struct endpoint *endpoint, const bool *cancel,
		      struct clickhouse **client, struct error *error)
{
	struct clickhouse *c = *client = must_calloc(1, sizeof(*c));
	int result = endpoint_copy(endpoint, &c->arena, &c->endpoint, error);

	c->name = endpoint_name(endpoint->url, &c->arena);
	c->is_daemons = cancel;
	c->http = http_create(&(struct http_options){
		.name = c->name, .ca_file = c->endpoint.ca_file, .cancel = cancel });
	return result;
}

void clickhouse_destroy(struct clickhouse *c)
{
	if (!c)
		return;
	http_destroy(c->http);
	arena_deinit(&c->arena);
	free(c);
}

const char *clickhouse_name(const struct clickhouse *c)
{
	return c->name;
}

const char *clickhouse_database(const struct clickhouse *c)
{
	return c->endpoint.database;
}

static int explain_refusal(struct clickhouse *c, const struct http_answer *refusal,
			   struct error *error)
{
	const char *answer = refusal->body.data, *elsewhere = refusal->redirect;
	const char *digits = starts_with(answer, "Code: ") ? answer + strlen("Code: ") : "";
	AUTO_FREE char *code = must_printf("%ld", strtol(digits, NULL, 10));
	long status = refusal->status;

	error_set(error, EIO, "%s answered %ld: %.*s", c->name, status,
		  (int)MIN(strcspn(answer, "\r\n"), MAX_COMPLAINT), answer);
	if (status == HTTP_TOO_LARGE || matches_any(code, ROW_ERRORS))
		return -EBADMSG;
	if (matches_any(code, LOGIN_ERRORS) || status == HTTP_UNAUTHORIZED ||
	    status == HTTP_FORBIDDEN) {
		error_hint(error, "check USER:PASSWORD in the credentials file, and its rights");
		return digits[0] ? -EACCES : -EPERM;
	}
	if (elsewhere)
		error_hint(error, "redirects are not followed; if you trust it, use the URL %.*s",
			   (int)strcspn(elsewhere, "?"), elsewhere);
	else if (matches_any(code, SCHEMA_ERRORS))
		error_hint(error, "create the schema with: faulttrace crashes init --fleet URL");
	else
		error_hint(error, digits[0]
					  ? "check that every shard is up, and see the server's log"
					  : PORT_HINT);
	return -EIO;
}

int clickhouse_wrong_answer(const struct clickhouse *c, struct error *error)
{
	error_set(error, EIO, "%s does not answer as ClickHouse does", c->name);
	error_hint(error, PORT_HINT);
	return -EIO;
}

static int post(struct clickhouse *c, const char *parameters, const char *body, struct strbuf *text,
		struct error *error)
{
	/* Or else an error could follow a 200, in the middle of an answer. */
	AUTO_FREE char *url = must_printf("%s?wait_end_of_query=1%s", c->endpoint.url, parameters);
	struct http_request request = { .url = url, .body = body };
	AUTO_FREE char *own_header = NULL;
	AUTO_HTTP_ANSWER answer = {};
	AUTO_STRBUF login = {};
	int result = 0;

	/* Each time, so that a password can be changed under a running daemon. */
	if (c->endpoint.credentials_file) {
		result = endpoint_read_credentials(c->endpoint.credentials_file, &login, error);
		request.login = strbuf_string(&login);
	}
	result = result ?: http_send(c->http, &request, &answer, error);
	own_header = http_answer_header(&answer, OWN_HEADER);
	c->identified = own_header != NULL;
	if (answer.status > HTTP_OK)
		return explain_refusal(c, &answer, error);
	if (result == -EFBIG)
		error_hint(error,
			   c->is_daemons ? PORT_HINT : "ask for less, with --since or --limit");
	strbuf_deinit(text);
	*text = answer.body;
	answer.body = (struct strbuf){};
	return result;
}

int clickhouse_query(struct clickhouse *c, struct strbuf *answer, struct error *error,
		     const char *format, ...)
{
	AUTO_FREE char *sql = FORMAT_ARGUMENTS(format);
	int result;

	answer->size = 0;
	result = post(c, "", sql, answer, error);
	if (result)
		answer->size = 0;
	return result;
}

int clickhouse_ping(struct clickhouse *c, struct error *error)
{
	AUTO_STRBUF answer = {};
	int result = clickhouse_query(c, &answer, error, "SELECT 1");

	return result || streq(strbuf_string(&answer), "1\n") ? result
							      : clickhouse_wrong_answer(c, error);
}

int clickhouse_insert(struct clickhouse *c, const char *table, const char *rows, bool *acknowledged,
		      struct error *error)
{
	/* No row may be passed over in silence, whatever the user's profile allows. A column may:
	 * an older table lacks some. */
	AUTO_FREE char *parameters =
		must_printf("&insert_distributed_sync=1&input_format_allow_errors_num=0"
			    "&input_format_allow_errors_ratio=0&input_format_skip_unknown_fields=1"
			    "&query=INSERT+INTO+%s.%s+FORMAT+JSONEachRow",
			    c->endpoint.database, table);
	AUTO_STRBUF answer = {};
	int result = post(c, parameters, rows, &answer, error);

	*acknowledged = c->identified;
	/* A proxy's login page is a 200 too. */
	return !result && answer.size ? clickhouse_wrong_answer(c, error) : result;
}

void clickhouse_quote(struct strbuf *sql, const char *text)
{
	strbuf_putc(sql, '\'');
	for (; *text; text++) {
		if (isalnum((unsigned char)*text) || strchr("_-./", *text))
			strbuf_putc(sql, *text);
		else
			strbuf_printf(sql, "\\x%02x", (uint8_t)*text);
	}
	strbuf_putc(sql, '\'');
}
