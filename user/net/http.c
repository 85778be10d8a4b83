#include "net/http.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <errno.h>
#include <strings.h>

#include "base/clock.h"
#include "base/file.h"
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
#define MAX_HEADERS_SIZE (64 << 10)
#define CANCEL_CHECK_MS 50

#define DOWNLOAD_SECONDS 600L
/* A server may have to unpack a package, or ask another, before it sends a byte. */
#define SLOW_SECONDS 90L
#define SLOW_BYTES_PER_SECOND 1000L
#define MAX_REDIRECTS 5L

/* clang-format off */
#define CURL_FUNCTIONS(X) \
	X(curl_easy_init) X(curl_easy_cleanup) X(curl_easy_reset) X(curl_easy_setopt) \
	X(curl_easy_getinfo) X(curl_easy_strerror) X(curl_slist_append) X(curl_slist_free_all) \
	X(curl_multi_init) X(curl_multi_cleanup) X(curl_multi_add_handle) X(curl_multi_poll) \
	X(curl_multi_perform) X(curl_multi_info_read) X(curl_multi_remove_handle)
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

int http_prepare(struct http *h, struct error *error)
{
	int result;

	if (h->curl)
		return 0;
	result = library_load("libcurl.so.4", "libcurl4", CURL_FUNCTIONS(LIBRARY_NAME), &h->api,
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
	/* Or else the clean-up would wait for a name server that does not answer. */
	SET(h, QUICK_EXIT, 1L);
	SET(h, CONNECTTIMEOUT, CONNECT_SECONDS);
	SET(h, USERAGENT, "faulttrace/" FAULTTRACE_VERSION);
	SET(h, ERRORBUFFER, h->problem);
	SET(h, FORBID_REUSE, 1L);
	if (options->ca_file) {
		SET(h, CAINFO, options->ca_file);
		SET(h, CAPATH, NULL);
		/* Or else a new authority in the file would not count until the next day. */
		SET(h, CA_CACHE_TIMEOUT, 0L);
	}
}

static bool is_cancelled(const struct http *h)
{
	return h->options.cancel && __atomic_load_n(h->options.cancel, __ATOMIC_RELAXED);
}

/* curl_easy_perform() would look for a cancellation only once a second. */
static CURLcode perform(struct http *h)
{
	CURLM *multi = h->api.curl_multi_init();
	CURLMcode failure = h->api.curl_multi_add_handle(multi, h->curl);
	CURLcode code = CURLE_OUT_OF_MEMORY;
	const CURLMsg *message;
	int running = 1;

	h->problem[0] = '\0';
	while (!failure && running && !is_cancelled(h))
		failure = h->api.curl_multi_poll(multi, NULL, 0, CANCEL_CHECK_MS, NULL)
				  ?: h->api.curl_multi_perform(multi, &running);
	message = h->api.curl_multi_info_read(multi, &running);
	if (!failure)
		code = message ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
	h->api.curl_multi_remove_handle(multi, h->curl);
	h->api.curl_multi_cleanup(multi);
	return code;
}

static CURLcode perform_request(struct http *h, const struct http_request *request)
{
	struct curl_slist *headers = NULL;
	CURLcode code;

	vec_for_each(header, &request->headers)
		headers = h->api.curl_slist_append(headers, *header);
	SET(h, TIMEOUT, h->options.cancel ? DAEMON_ANSWER_SECONDS : ANSWER_SECONDS);
	SET(h, MAXFILESIZE_LARGE, (curl_off_t)h->max_answer_size);
	SET(h, WRITEFUNCTION, receive);
	SET(h, WRITEDATA, h);
	SET(h, HEADERFUNCTION, receive_header);
	SET(h, HEADERDATA, &h->answer->headers);
	SET(h, URL, request->url);
	SET(h, CUSTOMREQUEST, request->method);
	SET(h, HTTPHEADER, headers);
	if (request->login)
		SET(h, USERPWD, request->login);
	if (request->body)
		SET(h, POSTFIELDS, request->body);
	code = perform(h);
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
	int result = http_prepare(h, error);
	curl_off_t seconds = 0;
	CURLcode code;

	if (result)
		return result;
	h->answer = answer;
	set_client_options(h);
	code = perform_request(h, request);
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

struct download {
	int fd;
	uint64_t size, limit;
	int result; /* of writing */
};

static size_t receive_download(char *bytes, size_t one, size_t size, void *context)
{
	struct download *d = context;

	d->size += size;
	d->result = d->size > d->limit ? -EFBIG : file_write_all(d->fd, bytes, size);
	return d->result ? 0 : size;
}

static int explain_download(struct http *h, const struct download *d, CURLcode code,
			    struct error *error)
{
	AUTO_STRBUF limit = {};
	long status = 0;

	GET(h, RESPONSE_CODE, &status);
	text_size(&limit, d->limit);
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return error_set(error, ECANCELED, "the download was cancelled");
	if (status > HTTP_OK)
		return error_set(error, status == HTTP_NOT_FOUND ? ENOENT : EIO, "it answered %ld",
				 status);
	if (code == CURLE_FILESIZE_EXCEEDED || d->result == -EFBIG)
		return error_set(error, EFBIG, "its file is larger than the %s that one may take",
				 strbuf_string(&limit));
	if (d->result) {
		error_set_errno(error, -d->result, "cannot write its file");
		return -EIO;
	}
	/* Not the longer text in libcurl's error buffer, which may quote the URL. */
	return code ? error_set(error, EHOSTUNREACH, "%s", h->api.curl_easy_strerror(code)) : 0;
}

int http_download(struct http *h, const char *url, int fd, uint64_t limit, struct error *error)
{
	struct download download = { .fd = fd, .limit = limit };
	int result = http_prepare(h, error);

	if (result)
		return result;
	set_client_options(h);
	SET(h, URL, url);
	SET(h, LOW_SPEED_TIME, SLOW_SECONDS);
	SET(h, LOW_SPEED_LIMIT, SLOW_BYTES_PER_SECOND);
	SET(h, TIMEOUT, DOWNLOAD_SECONDS);
	SET(h, MAXFILESIZE_LARGE, (curl_off_t)limit);
	SET(h, FAILONERROR, 1L);
	/* Servers in front of object stores redirect. libcurl gives no password to another host. */
	SET(h, FOLLOWLOCATION, 1L);
	SET(h, MAXREDIRS, MAX_REDIRECTS);
	SET(h, REDIR_PROTOCOLS_STR, strncasecmp(url, "https:", 6) ? "http,https" : "https");
	SET(h, WRITEFUNCTION, receive_download);
	SET(h, WRITEDATA, &download);
	return explain_download(h, &download, perform(h), error);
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
