#include "fleet/clickhouse.h"

#define CURL_DISABLE_TYPECHECK
#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <strings.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/library.h"
#include "base/text.h"

/* The header makes these macros, which only count their arguments. */
#undef curl_easy_setopt
#undef curl_easy_getinfo

#define CONNECT_SECONDS 10L
#define INSERT_SECONDS 60L
#define QUERY_SECONDS 300L
#define MAX_ANSWER_SIZE (1U << 30)
#define MAX_CREDENTIALS_SIZE 4096
#define MAX_CA_FILE_SIZE (64 << 20)
#define MAX_COMPLAINT 400
#define HTTP_OK 200
#define HTTP_UNAUTHORIZED 401
#define HTTP_FORBIDDEN 403
#define HTTP_TOO_LARGE 413
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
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
	struct clickhouse_options options;
	const char *name;
	const bool *cancel;
	char problem[CURL_ERROR_SIZE];
};

/* ClickHouse answers 500 to most things, so its own codes say what is at fault. */
#define ROW_ERRORS "6 25 26 27 38 41 53 69 70 72 117 128 130 131 153 190 321 349 395 407 469"
#define LOGIN_ERRORS "164 192 193 194 195 291 497 516"
#define SCHEMA_ERRORS "16 47 60 81"

static const char *authority_of(const char *url)
{
	const char *mark = strstr(url, "://");

	return mark ? mark + strlen("://") : url;
}

static const char *host_of(const char *url)
{
	const char *authority = authority_of(url);
	const char *at = memrchr(authority, '@', strcspn(authority, "/?#"));

	return at ? at + 1 : authority;
}

static bool is_port(const char *text)
{
	char *end;

	return strtoul(text, &end, 10) - 1 < UINT16_MAX && (!*end || *end == '/');
}

int clickhouse_check_url(const char *url, struct error *error)
{
	const char *host = host_of(url), *why = NULL;
	const char *after_host = host + strcspn(host, host[0] == '[' ? "]" : ":/");

	after_host += *after_host == ']';
	if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
		why = "it must begin with http:// or https://";
	else if (after_host == host || (host[0] == '[' && after_host[-1] != ']'))
		why = "it has no host";
	else if (strpbrk(url, "?# \t\r\n") || !text_is_printable(url, strlen(url)))
		why = "it must have no spaces, ? or #";
	else if (*after_host == ':' && !is_port(after_host + 1))
		why = "its port must be a number up to 65535";
	if (!why)
		return 0;
	error_set(error, EINVAL, "bad URL: %s", why);
	error_hint(error, "give ClickHouse's HTTP interface, such as http://127.0.0.1:8123");
	return -EINVAL;
}

int clickhouse_check_name(const char *name, struct error *error)
{
	if (name[0] && !isdigit((unsigned char)name[0]) && !name[strspn(name, NAME_CHARACTERS)])
		return 0;
	return error_set(error, EINVAL,
			 "bad database '%s': it must be a letter, then letters, digits and _",
			 name);
}

static int read_whole(const char *path, size_t limit, struct strbuf *text, struct error *error)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	int result = fd < 0 ? fd : file_read_fd(fd, limit, text);

	return result ? error_set_errno(error, -result, "cannot read %s", path) : 0;
}

static int read_credentials(const char *path, struct strbuf *line, struct error *error)
{
	AUTO_STRBUF text = {};
	int result = read_whole(path, MAX_CREDENTIALS_SIZE, &text, error);
	char *rest = strbuf_string(&text);
	size_t lines = 0;

	if (result)
		return result;
	rest += starts_with(rest, "\xef\xbb\xbf") ? 3 : 0;
	for (char *next; (next = strsep(&rest, "\r\n"));) {
		next += strspn(next, " \t");
		if (next[0] && next[0] != '#' && !lines++)
			strbuf_puts(line, next);
	}
	if (lines == 1 && matches_any(strbuf_string(line), "[!:]*:*"))
		return 0;
	return error_set(error, EINVAL, "%s must hold one line, USER:PASSWORD", path);
}

int clickhouse_check_credentials(const char *path, struct error *error)
{
	AUTO_STRBUF line = {};

	return read_credentials(path, &line, error);
}

int clickhouse_check_ca_file(const char *path, struct error *error)
{
	AUTO_STRBUF text = {};
	int result = read_whole(path, MAX_CA_FILE_SIZE, &text, error);

	if (!result && !strstr(strbuf_string(&text), "CERTIFICATE-----"))
		return error_set(error, EINVAL, "%s holds no certificate in PEM form", path);
	return result;
}

int clickhouse_create(const struct clickhouse_options *options, const bool *cancel,
		      struct clickhouse **client, struct error *error)
{
	const char *url = options->url, *database = options->database ?: FLEET_DEFAULT_DATABASE;
	int result = clickhouse_check_url(url, error) ?: clickhouse_check_name(database, error);
	struct clickhouse *c;

	if (!result && options->ca_file)
		result = clickhouse_check_ca_file(options->ca_file, error);
	if (result)
		return result;
	c = *client = must_calloc(1, sizeof(*c));
	c->options = (struct clickhouse_options){
		arena_printf(&c->arena, "%s%s", url, strchr(host_of(url), '/') ? "" : "/"),
		arena_strdup(&c->arena, database),
		arena_strdup(&c->arena, options->credentials_file),
		arena_strdup(&c->arena, options->ca_file),
	};
	c->name = arena_printf(&c->arena, "%.*s%s", (int)(authority_of(url) - url), url,
			       host_of(url));
	c->cancel = cancel;
	return 0;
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
	return c->options.database;
}

static size_t receive(char *bytes, size_t one, size_t size, void *answer)
{
	if (((struct strbuf *)answer)->size + size > MAX_ANSWER_SIZE)
		return 0;
	strbuf_put(answer, bytes, size);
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
	SET(c, NOSIGNAL, 1L);
	SET(c, CONNECTTIMEOUT, CONNECT_SECONDS);
	SET(c, USERAGENT, "faulttrace/" FAULTTRACE_VERSION);
	SET(c, ERRORBUFFER, c->problem);
	SET(c, WRITEFUNCTION, receive);
	SET(c, XFERINFOFUNCTION, is_cancelled);
	SET(c, XFERINFODATA, c);
	SET(c, NOPROGRESS, 0L);
	/* A server must not have to hold a connection open for each host of a fleet. */
	SET(c, FORBID_REUSE, 1L);
	if (c->options.ca_file) {
		SET(c, CAINFO, c->options.ca_file);
		SET(c, CAPATH, NULL);
	}
	return 0;
}

static int explain_refusal(struct clickhouse *c, long status, const char *answer,
			   struct error *error)
{
	const char *digits = starts_with(answer, "Code: ") ? answer + strlen("Code: ") : "";
	AUTO_FREE char *code = must_printf("%ld", strtol(digits, NULL, 10));
	bool rows = status == HTTP_TOO_LARGE || matches_any(code, ROW_ERRORS);

	error_set(error, EIO, "%s answered %ld: %.*s", c->name, status,
		  (int)MIN(strcspn(answer, "\r\n"), MAX_COMPLAINT), answer);
	if (matches_any(code, SCHEMA_ERRORS))
		error_hint(error, "create the schema with: faulttrace crashes init --fleet URL");
	else if (matches_any(code, LOGIN_ERRORS) || status == HTTP_UNAUTHORIZED ||
		 status == HTTP_FORBIDDEN)
		error_hint(error, "check USER:PASSWORD in the credentials file, and its rights");
	else if (!rows)
		error_hint(error, digits[0]
					  ? "check that every shard is up, and see the server's log"
					  : PORT_HINT);
	return rows ? -EBADMSG : -EIO;
}

static int explain_failure(struct clickhouse *c, CURLcode code, struct error *error)
{
	error_set(error, EIO, "cannot reach %s: %s", c->name,
		  c->problem[0] ? c->problem : c->api.curl_easy_strerror(code));
	error_hint(error, code == CURLE_PEER_FAILED_VERIFICATION
				  ? "name the certificate of its authority as the CA file"
				  : "check the URL, and that the server is running");
	return -EIO;
}

int clickhouse_impostor(const struct clickhouse *c, struct error *error)
{
	error_set(error, EIO, "%s does not answer as ClickHouse does", c->name);
	error_hint(error, PORT_HINT);
	return -EIO;
}

static int post(struct clickhouse *c, const char *parameters, const char *body, size_t size,
		long seconds, struct strbuf *answer, struct error *error)
{
	/* Or else an error could follow a 200, in the middle of an answer. */
	AUTO_FREE char *url = must_printf("%s?wait_end_of_query=1%s", c->options.url, parameters);
	int result = c->curl ? 0 : start_curl(c, error);
	AUTO_STRBUF credentials = {};
	long status = 0;
	CURLcode code;

	/* Each time, so that a password can be changed under a running daemon. */
	if (!result && c->options.credentials_file)
		result = read_credentials(c->options.credentials_file, &credentials, error);
	if (result)
		return result;
	if (credentials.size)
		SET(c, USERPWD, strbuf_string(&credentials));
	SET(c, URL, url);
	SET(c, TIMEOUT, seconds);
	SET(c, POSTFIELDSIZE_LARGE, (curl_off_t)size);
	SET(c, POSTFIELDS, body);
	SET(c, WRITEDATA, answer);
	code = c->api.curl_easy_perform(c->curl);
	c->api.curl_easy_getinfo(c->curl, CURLINFO_RESPONSE_CODE, &status);
	if (status > HTTP_OK)
		return explain_refusal(c, status, strbuf_string(answer), error);
	return code == CURLE_OK ? 0 : explain_failure(c, code, error);
}

int clickhouse_query(struct clickhouse *c, struct strbuf *answer, struct error *error,
		     const char *format, ...)
{
	AUTO_STRBUF sql = {};
	va_list args;
	int result;

	va_start(args, format);
	strbuf_vprintf(&sql, format, args);
	va_end(args);
	answer->size = 0;
	result = post(c, "", sql.data, sql.size, QUERY_SECONDS, answer, error);
	if (result)
		answer->size = 0;
	return result;
}

int clickhouse_insert(struct clickhouse *c, const char *table, const char *rows, size_t size,
		      struct error *error)
{
	/* No row may be passed over in silence, whatever the user's profile allows. */
	AUTO_FREE char *parameters = must_printf(
		"&insert_distributed_sync=1&input_format_allow_errors_num=0"
		"&input_format_allow_errors_ratio=0&query=INSERT+INTO+%s.%s+FORMAT+JSONEachRow",
		c->options.database, table);
	AUTO_STRBUF answer = {};
	int result = post(c, parameters, rows, size, INSERT_SECONDS, &answer, error);

	/* A proxy's login page is a 200 too. */
	return !result && answer.size ? clickhouse_impostor(c, error) : result;
}

void clickhouse_quote(struct strbuf *sql, const char *text)
{
	strbuf_putc(sql, '\'');
	for (; *text; text++) {
		if (strchr(NAME_CHARACTERS "-./", *text))
			strbuf_putc(sql, *text);
		else
			strbuf_printf(sql, "\\x%02x", (uint8_t)*text);
	}
	strbuf_putc(sql, '\'');
}
