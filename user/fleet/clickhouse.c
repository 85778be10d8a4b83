#include "fleet/clickhouse.h"

#define CURL_DISABLE_TYPECHECK
#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <strings.h>

#include "base/library.h"
#include "base/text.h"

/* The header makes these macros, which only count their arguments. */
#undef curl_easy_setopt
#undef curl_easy_getinfo

#define CONNECT_SECONDS 10L
#define ANSWER_SECONDS 300L
#define DAEMON_ANSWER_SECONDS 60L
#define MAX_ANSWER_SIZE (512 << 20)
#define MAX_DAEMON_ANSWER_SIZE (1 << 20)
#define MAX_COMPLAINT 400
#define OWN_HEADER "X-ClickHouse-"
#define HTTP_OK 200
#define HTTP_UNAUTHORIZED 401
#define HTTP_FORBIDDEN 403
#define HTTP_TOO_LARGE 413
#define PORT_HINT "check that this is ClickHouse's HTTP port, which is usually 8123"

/* clang-format off */
#define CURL_FUNCTIONS(X) \
	X(curl_easy_init) X(curl_easy_cleanup) X(curl_easy_setopt) X(curl_easy_perform) \
	X(curl_easy_getinfo) X(curl_easy_strerror)
/* clang-format on */

struct clickhouse {
	struct {
		CURL_FUNCTIONS(LIBRARY_POINTER)
	} api;
	CURL *curl;
	struct arena arena;
	struct endpoint endpoint;
	const char *name;
	const bool *cancel;
	size_t max_answer_size;
	struct strbuf *answer; /* during a request */
	bool identified;       /* the last answer had a header that only ClickHouse sends */
	char problem[CURL_ERROR_SIZE];
};

/* ClickHouse answers 500 to most things, so its own codes say what is at fault. */
#define ROW_ERRORS "6 25 26 27 38 41 53 69 70 72 117 128 130 131 153 190 321 349 395 407 469"
#define LOGIN_ERRORS "164 192 193 194 195 291 497 516"
#define SCHEMA_ERRORS "16 47 60 81"

int clickhouse_create(const struct endpoint *endpoint, const bool *cancel,
		      struct clickhouse **client, struct error *error)
{
	struct clickhouse *c = *client = must_calloc(1, sizeof(*c));

	c->name = endpoint_name(endpoint->url, &c->arena);
	c->cancel = cancel;
	c->max_answer_size = cancel ? MAX_DAEMON_ANSWER_SIZE : MAX_ANSWER_SIZE;
	return endpoint_copy(endpoint, &c->arena, &c->endpoint, error);
}

void clickhouse_destroy(struct clickhouse *c)
{
	if (!c)
		return;
	if (c->curl)
		c->api.curl_easy_cleanup(c->curl);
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

static size_t receive(char *bytes, size_t one, size_t size, void *context)
{
	struct clickhouse *c = context;

	if (c->answer->size + size >= c->max_answer_size)
		return 0;
	strbuf_put(c->answer, bytes, size);
	return size;
}

static size_t receive_header(char *bytes, size_t one, size_t size, void *context)
{
	struct clickhouse *c = context;

	c->identified |=
		size > strlen(OWN_HEADER) && !strncasecmp(bytes, OWN_HEADER, strlen(OWN_HEADER));
	return size;
}

static int is_cancelled(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	const struct clickhouse *client = context;

	return client->cancel && __atomic_load_n(client->cancel, __ATOMIC_RELAXED);
}

#define SET(c, option, value) (c)->api.curl_easy_setopt((c)->curl, CURLOPT_##option, value)

static int start_curl(struct clickhouse *c, struct error *error)
{
	int result = library_load("libcurl.so.4", "libcurl4", CURL_FUNCTIONS(LIBRARY_NAME), &c->api,
				  error);

	if (result)
		return result;
	c->curl = c->api.curl_easy_init();
	if (!c->curl)
		return error_set(error, ENOMEM, "cannot start libcurl");
	/* This also stops libcurl from ignoring SIGPIPE, which only the daemon does for itself. */
	SET(c, NOSIGNAL, (long)(c->cancel != NULL));
	SET(c, TIMEOUT, c->cancel ? DAEMON_ANSWER_SECONDS : ANSWER_SECONDS);
	SET(c, MAXFILESIZE_LARGE, (curl_off_t)c->max_answer_size);
	SET(c, CONNECTTIMEOUT, CONNECT_SECONDS);
	SET(c, USERAGENT, "faulttrace/" FAULTTRACE_VERSION);
	SET(c, ERRORBUFFER, c->problem);
	SET(c, WRITEFUNCTION, receive);
	SET(c, WRITEDATA, c);
	SET(c, HEADERFUNCTION, receive_header);
	SET(c, HEADERDATA, c);
	SET(c, XFERINFOFUNCTION, is_cancelled);
	SET(c, XFERINFODATA, c);
	SET(c, NOPROGRESS, 0L);
	/* A server must not have to hold a connection open for each host of a fleet. */
	SET(c, FORBID_REUSE, 1L);
	if (c->endpoint.ca_file) {
		SET(c, CAINFO, c->endpoint.ca_file);
		SET(c, CAPATH, NULL);
		/* Or else a new authority in the file would not count until the next day. */
		SET(c, CA_CACHE_TIMEOUT, 0L);
	}
	return 0;
}

static int explain_refusal(struct clickhouse *c, long status, const char *answer,
			   struct error *error)
{
	const char *digits = starts_with(answer, "Code: ") ? answer + strlen("Code: ") : "";
	AUTO_FREE char *code = must_printf("%ld", strtol(digits, NULL, 10));
	const char *elsewhere = NULL;

	error_set(error, EIO, "%s answered %ld: %.*s", c->name, status,
		  (int)MIN(strcspn(answer, "\r\n"), MAX_COMPLAINT), answer);
	if (status == HTTP_TOO_LARGE || matches_any(code, ROW_ERRORS))
		return -EBADMSG;
	if (matches_any(code, LOGIN_ERRORS) || status == HTTP_UNAUTHORIZED ||
	    status == HTTP_FORBIDDEN) {
		error_hint(error, "check USER:PASSWORD in the credentials file, and its rights");
		return digits[0] ? -EACCES : -EPERM;
	}
	c->api.curl_easy_getinfo(c->curl, CURLINFO_REDIRECT_URL, &elsewhere);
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

static int explain_failure(struct clickhouse *c, CURLcode code, struct error *error)
{
	if (code == CURLE_WRITE_ERROR || code == CURLE_FILESIZE_EXCEEDED) {
		error_set(error, EFBIG,
			  "the answer of %s is larger than the %zu MiB that it may be", c->name,
			  c->max_answer_size >> 20);
		error_hint(error, c->cancel ? PORT_HINT : "ask for less, with --since or --limit");
		return -EFBIG;
	}
	error_set(error, EIO, "cannot reach %s: %s", c->name,
		  c->problem[0] ? c->problem : c->api.curl_easy_strerror(code));
	error_hint(error, code == CURLE_PEER_FAILED_VERIFICATION
				  ? "name the certificate of its authority as the CA file"
				  : "check the URL, and that the server is running");
	return -EIO;
}

int clickhouse_wrong_answer(const struct clickhouse *c, struct error *error)
{
	error_set(error, EIO, "%s does not answer as ClickHouse does", c->name);
	error_hint(error, PORT_HINT);
	return -EIO;
}

static int post(struct clickhouse *c, const char *parameters, const char *body,
		struct strbuf *answer, struct error *error)
{
	/* Or else an error could follow a 200, in the middle of an answer. */
	AUTO_FREE char *url = must_printf("%s?wait_end_of_query=1%s", c->endpoint.url, parameters);
	int result = c->curl ? 0 : start_curl(c, error);
	AUTO_STRBUF credentials = {};
	long status = 0;
	CURLcode code;

	/* Each time, so that a password can be changed under a running daemon. */
	if (!result && c->endpoint.credentials_file)
		result = endpoint_read_credentials(c->endpoint.credentials_file, &credentials,
						   error);
	if (result)
		return result;
	if (credentials.size)
		SET(c, USERPWD, strbuf_string(&credentials));
	SET(c, URL, url);
	SET(c, POSTFIELDS, body);
	c->answer = answer;
	c->identified = false;
	code = c->api.curl_easy_perform(c->curl);
	c->api.curl_easy_getinfo(c->curl, CURLINFO_RESPONSE_CODE, &status);
	if (status > HTTP_OK)
		return explain_refusal(c, status, strbuf_string(answer), error);
	return code == CURLE_OK ? 0 : explain_failure(c, code, error);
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
