#include "net/http.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <errno.h>
#include <strings.h>

#include "base/clock.h"
#include "base/library.h"

/* The header makes these macros, which only count their arguments. */
#undef curl_easy_setopt
#undef curl_easy_getinfo

#define CONNECT_SECONDS 10L
#define ANSWER_SECONDS 300L
#define DAEMON_ANSWER_SECONDS 60L
#define MAX_ANSWER_SIZE (512 << 20)
#define MAX_DAEMON_ANSWER_SIZE (1 << 20)
#define MAX_HEADERS_SIZE (64 << 10)

/* clang-format off */
#define CURL_FUNCTIONS(X) \
	X(curl_easy_init) X(curl_easy_cleanup) X(curl_easy_reset) X(curl_easy_setopt) \
	X(curl_easy_perform) X(curl_easy_getinfo) X(curl_easy_strerror) X(curl_slist_append) \
	X(curl_slist_free_all)
/* clang-format on */

#define SET(h, option, value) (h)->api.curl_easy_setopt((h)->curl, CURLOPT_##option, value)
#define GET(h, item, value) (h)->api.curl_easy_getinfo((h)->curl, CURLINFO_##item, value)

struct http {
	struct {
		CURL_FUNCTIONS(LIBRARY_POINTER)
	} api;
	CURL *curl;
	struct http_options options;
	size_t max_answer_size;
	struct http_answer *answer; /* during a request */
	char problem[CURL_ERROR_SIZE];
};

struct http *http_create(const struct http_options *options)
{
	struct http *h = must_calloc(1, sizeof(*h));

	h->options = *options;
	h->max_answer_size = options->cancel ? MAX_DAEMON_ANSWER_SIZE : MAX_ANSWER_SIZE;
	return h;
}

void http_destroy(struct http *h)
{
	if (h && h->curl)
		h->api.curl_easy_cleanup(h->curl);
	free(h);
}

static size_t receive(char *bytes, size_t one, size_t size, void *context)
{
	struct http *h = context;

	if (h->answer->body.size + size >= h->max_answer_size)
		return 0;
	strbuf_put(&h->answer->body, bytes, size);
	return size;
}

static size_t receive_header(char *bytes, size_t one, size_t size, void *context)
{
	struct strbuf *headers = context;

	if (headers->size + size < MAX_HEADERS_SIZE)
		strbuf_put(headers, bytes, size);
	return size;
}

static int is_cancelled(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	const bool *cancel = context;

	return cancel && __atomic_load_n(cancel, __ATOMIC_RELAXED);
}

static int start_curl(struct http *h, struct error *error)
{
	int result = library_load("libcurl.so.4", "libcurl4", CURL_FUNCTIONS(LIBRARY_NAME), &h->api,
				  error);

	if (result)
		return result;
	h->curl = h->api.curl_easy_init();
	return h->curl ? 0 : error_set(error, ENOMEM, "cannot start libcurl");
}

static void set_client_options(struct http *h)
{
	const struct http_options *options = &h->options;

	h->api.curl_easy_reset(h->curl);
	/* This also stops libcurl from ignoring SIGPIPE, which only the daemon does for itself. */
	SET(h, NOSIGNAL, (long)(options->cancel != NULL));
	SET(h, TIMEOUT, options->cancel ? DAEMON_ANSWER_SECONDS : ANSWER_SECONDS);
	SET(h, MAXFILESIZE_LARGE, (curl_off_t)h->max_answer_size);
	SET(h, CONNECTTIMEOUT, CONNECT_SECONDS);
	SET(h, USERAGENT, "faulttrace/" FAULTTRACE_VERSION);
	SET(h, ERRORBUFFER, h->problem);
	SET(h, WRITEFUNCTION, receive);
	SET(h, WRITEDATA, h);
	SET(h, HEADERFUNCTION, receive_header);
	SET(h, HEADERDATA, &h->answer->headers);
	SET(h, XFERINFOFUNCTION, is_cancelled);
	SET(h, XFERINFODATA, options->cancel);
	SET(h, NOPROGRESS, 0L);
	SET(h, FORBID_REUSE, 1L);
	if (options->ca_file) {
		SET(h, CAINFO, options->ca_file);
		SET(h, CAPATH, NULL);
		/* Or else a new authority in the file would not count until the next day. */
		SET(h, CA_CACHE_TIMEOUT, 0L);
	}
}

static CURLcode perform(struct http *h, const struct http_request *request)
{
	struct curl_slist *headers = NULL;
	CURLcode code;

	vec_for_each(header, &request->headers)
		headers = h->api.curl_slist_append(headers, *header);
	SET(h, URL, request->url);
	SET(h, CUSTOMREQUEST, request->method);
	SET(h, HTTPHEADER, headers);
	if (request->login)
		SET(h, USERPWD, request->login);
	if (request->body)
		SET(h, POSTFIELDS, request->body);
	code = h->api.curl_easy_perform(h->curl);
	h->api.curl_slist_free_all(headers);
	return code;
}

static int explain_failure(struct http *h, CURLcode code, struct error *error)
{
	if (code == CURLE_WRITE_ERROR || code == CURLE_FILESIZE_EXCEEDED)
		return error_set(error, EFBIG,
				 "the answer of %s is larger than the %zu MiB that it may be",
				 h->options.name, h->max_answer_size >> 20);
	error_set(error, EIO, "cannot reach %s: %s", h->options.name,
		  h->problem[0] ? h->problem : h->api.curl_easy_strerror(code));
	error_hint(error, code == CURLE_PEER_FAILED_VERIFICATION
				  ? "name the certificate of its authority as the CA file"
				  : "check the URL, and that the server is running");
	return -EIO;
}

int http_send(struct http *h, const struct http_request *request, struct http_answer *answer,
	      struct error *error)
{
	int result = h->curl ? 0 : start_curl(h, error);
	curl_off_t seconds = 0;
	CURLcode code;

	if (result)
		return result;
	h->answer = answer;
	set_client_options(h);
	code = perform(h, request);
	GET(h, RESPONSE_CODE, &answer->status);
	GET(h, REDIRECT_URL, &answer->redirect);
	GET(h, RETRY_AFTER, &seconds);
	answer->retry_after = MIN(MAX(seconds, 0), INT32_MAX) * NS_PER_SECOND;
	strbuf_string(&answer->body);
	strbuf_string(&answer->headers);
	return code == CURLE_OK || answer->status >= HTTP_REDIRECT
		       ? 0
		       : explain_failure(h, code, error);
}

void http_answer_deinit(struct http_answer *answer)
{
	strbuf_deinit(&answer->body);
	strbuf_deinit(&answer->headers);
}

char *http_answer_header(const struct http_answer *answer, const char *start)
{
	for (const char *line = answer->headers.data; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (strncasecmp(line, start, strlen(start)) != 0)
			continue;
		line += strcspn(line, ":\n");
		line += strspn(line, ": \t");
		return must_printf("%.*s", (int)strcspn(line, "\r\n"), line);
	}
	return NULL;
}
