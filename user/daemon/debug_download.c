#include "daemon/debug_download.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <elf.h>
#include <errno.h>
#include <strings.h>

#include "base/file.h"
#include "base/library.h"
#include "base/text.h"

/* The header makes these macros, which only count their arguments. */
#undef curl_easy_setopt
#undef curl_easy_getinfo

#define CONNECT_SECONDS 10L
/* A server may have to unpack a package, or ask another, before it sends a byte. */
#define SLOW_SECONDS 90L
#define SLOW_BYTES_PER_SECOND 1000L
#define TOTAL_SECONDS 600L
#define MAX_REDIRECTS 5L
#define CANCEL_CHECK_MS 50
#define HTTP_OK 200
#define HTTP_NOT_FOUND 404

/* clang-format off */
#define CURL_FUNCTIONS(X) \
	X(curl_easy_init) X(curl_easy_cleanup) X(curl_easy_setopt) X(curl_easy_getinfo) \
	X(curl_easy_strerror) X(curl_multi_init) X(curl_multi_cleanup) X(curl_multi_add_handle) \
	X(curl_multi_remove_handle) X(curl_multi_perform) X(curl_multi_poll) X(curl_multi_info_read)
/* clang-format on */

struct download {
	struct {
		CURL_FUNCTIONS(LIBRARY_POINTER)
	} api;
	CURL *curl;
	const struct debug_cache_file *file;
	uint64_t size;
	int write_result;
};

static int load(struct download *d, struct error *error)
{
	return library_load("libcurl.so.4", "libcurl4", CURL_FUNCTIONS(LIBRARY_NAME), &d->api,
			    error);
}

int debug_download_check(struct error *error)
{
	return load(&(struct download){}, error);
}

static size_t receive(char *bytes, size_t one, size_t size, void *context)
{
	struct download *d = context;

	d->size += size;
	d->write_result =
		d->size > d->file->room ? -EFBIG : file_write_all(d->file->fd, bytes, size);
	return d->write_result ? 0 : size;
}

#define SET(d, option, value) (d)->api.curl_easy_setopt((d)->curl, CURLOPT_##option, value)

static void prepare(struct download *d, const char *url, const char *build_id)
{
	AUTO_FREE char *whole = must_printf("%s%sbuildid/%s/debuginfo", url,
					    url[strlen(url) - 1] == '/' ? "" : "/", build_id);

	SET(d, URL, whole);
	SET(d, USERAGENT, "faulttrace/" FAULTTRACE_VERSION);
	SET(d, NOSIGNAL, 1L);
	/* Or else the clean-up would wait for a name server that does not answer. */
	SET(d, QUICK_EXIT, 1L);
	SET(d, CONNECTTIMEOUT, CONNECT_SECONDS);
	SET(d, LOW_SPEED_TIME, SLOW_SECONDS);
	SET(d, LOW_SPEED_LIMIT, SLOW_BYTES_PER_SECOND);
	SET(d, TIMEOUT, TOTAL_SECONDS);
	SET(d, MAXFILESIZE_LARGE, (curl_off_t)d->file->room);
	SET(d, FAILONERROR, 1L);
	/* Servers in front of object stores redirect. libcurl gives no password to another host. */
	SET(d, FOLLOWLOCATION, 1L);
	SET(d, MAXREDIRS, MAX_REDIRECTS);
	SET(d, REDIR_PROTOCOLS_STR, strncasecmp(url, "https:", 6) ? "http,https" : "https");
	SET(d, WRITEFUNCTION, receive);
	SET(d, WRITEDATA, d);
}

/* curl_easy_perform() would look for a cancellation only once a second. */
static CURLcode perform(struct download *d, const bool *cancelled)
{
	CURLM *multi = d->api.curl_multi_init();
	CURLMcode failure = d->api.curl_multi_add_handle(multi, d->curl);
	CURLcode code = CURLE_OUT_OF_MEMORY;
	const CURLMsg *message;
	int running = 1;

	while (!failure && running && !__atomic_load_n(cancelled, __ATOMIC_RELAXED))
		failure = d->api.curl_multi_poll(multi, NULL, 0, CANCEL_CHECK_MS, NULL)
				  ?: d->api.curl_multi_perform(multi, &running);
	message = d->api.curl_multi_info_read(multi, &running);
	if (!failure)
		code = message ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
	d->api.curl_multi_remove_handle(multi, d->curl);
	d->api.curl_multi_cleanup(multi);
	return code;
}

static int explain(struct download *d, CURLcode code, struct error *error)
{
	char magic[SELFMAG];
	AUTO_STRBUF room = {};
	long status = 0;

	d->api.curl_easy_getinfo(d->curl, CURLINFO_RESPONSE_CODE, &status);
	text_size(&room, d->file->room);
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return error_set(error, ECANCELED, "the download was cancelled");
	if (status > HTTP_OK)
		return error_set(error, status == HTTP_NOT_FOUND ? ENOENT : EIO, "it answered %ld",
				 status);
	if (code == CURLE_FILESIZE_EXCEEDED || d->write_result == -EFBIG)
		return error_set(error, EFBIG, "its file is larger than the %s that one may take",
				 strbuf_string(&room));
	if (d->write_result) {
		error_set_errno(error, -d->write_result, "cannot write %s", d->file->path);
		return -EIO;
	}
	/* Not the longer text in libcurl's error buffer, which may quote the URL. */
	if (code != CURLE_OK)
		return error_set(error, EHOSTUNREACH, "%s", d->api.curl_easy_strerror(code));
	/* A proxy's login page is a 200 too, and must not keep us from asking the next server. */
	if (!file_read_at(d->file->fd, magic, SELFMAG, 0) || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return error_set(error, ENOEXEC, "its answer is not an ELF file");
	return 0;
}

int debug_download(const char *url, const char *build_id, const struct debug_cache_file *file,
		   const bool *cancelled, struct error *error)
{
	struct download d = { .file = file };
	int result = load(&d, error);

	if (result)
		return result;
	d.curl = d.api.curl_easy_init();
	if (!d.curl)
		return error_set(error, ENOMEM, "cannot start libcurl");
	prepare(&d, url, build_id);
	result = explain(&d, perform(&d, cancelled), error);
	d.api.curl_easy_cleanup(d.curl);
	return result;
}
