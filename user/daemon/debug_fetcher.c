#include "daemon/debug_fetcher.h"

#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/debug_download.h"
#include "daemon/task.h"
#include "elf/elf_file.h"
#include "model/dates.h"
#include "net/endpoint.h"

#define RETRY_MINUTES 5
#define RETRY_NS (RETRY_MINUTES * NS_PER_MINUTE)
/* Waits may add up to this part of [analysis] timeout. Then there are none for a minute. */
#define WAIT_SHARE 4
#define WAIT_PAUSE_NS NS_PER_MINUTE
#define MAX_REQUESTS 1024

/* A file that is not in the cache. Its result is -EINPROGRESS, or why it could not be had. */
struct request {
	char build_id[2 * MAX_BUILD_ID_SIZE + 1];
	int result;
	uint64_t expiry;
	bool refused; /* the worker was told that it cannot have it */
};

struct server {
	const char *url, *name;
	uint64_t away_until, next_notice;
};

struct settings {
	struct arena arena;
	VEC(struct server) servers;
	const char *cache;
};

struct debug_fetcher {
	struct task task;
	struct settings *settings;
	struct settings *in_use; /* by a download, which frees them if they have been replaced */
	VEC(struct request) requests;
	uint64_t wait_limit, waited, last_wait;
	bool cancelled, news;
};

static const char *cache_of(const struct worker_options *options)
{
	return options->debuginfod_cache ?: DEBUG_CACHE_DEFAULT_PATH;
}

int debug_fetcher_check(const struct worker_options *options, struct error *error)
{
	if (!options->debuginfod_urls.count)
		return 0;
	return debug_download_check(error) ?: debug_cache_check(cache_of(options), error);
}

/* Only the host, since a token may be in the path. A later @ may end a password that has a /. */
static const char *name_of(const char *url, struct arena *arena)
{
	if (strchr(endpoint_path(url), '@'))
		return "debuginfod";
	return arena_printf(arena, "debuginfod at %s",
			    strstr(endpoint_origin(url, arena), "://") + strlen("://"));
}

static struct settings *settings_create(const struct worker_options *options)
{
	struct settings *s = must_calloc(1, sizeof(*s));

	s->cache = arena_strdup(&s->arena, cache_of(options));
	vec_for_each(url, &options->debuginfod_urls)
		vec_push(&s->servers, { .url = arena_strdup(&s->arena, *url),
					.name = name_of(*url, &s->arena) });
	return s;
}

static void settings_destroy(struct settings *s)
{
	if (!s)
		return;
	vec_free(&s->servers);
	arena_deinit(&s->arena);
	free(s);
}

static int ask_server(struct server *server, const char *cache, const char *build_id,
		      const bool *cancelled)
{
	CLEANUP(debug_cache_file_deinit) struct debug_cache_file file = { .fd = -1 };
	struct error error;
	bool missing = false;
	int result;

	if (monotonic_ns() < server->away_until)
		return -EHOSTUNREACH;
	result = debug_cache_file_init(&file, cache, build_id, &error);
	if (!result) {
		result = debug_download(server->url, build_id, &file, cancelled, &error);
		missing = result == -ENOENT;
	}
	result = result ?: debug_cache_file_commit(&file, &error);
	if (!result || missing || result == -ECANCELED)
		return result;
	if (result == -EHOSTUNREACH)
		server->away_until = monotonic_ns() + RETRY_NS;
	if (monotonic_ns() >= server->next_notice) {
		struct error cause = error;

		server->next_notice = monotonic_ns() + RETRY_NS;
		error_set(&error, EIO, "%s gave no debug file for build %s: %s", server->name,
			  build_id, cause.message);
		error_hint(&error, "%sframes may lack names; it is not asked again for %d minutes",
			   cause.hints, RETRY_MINUTES);
		warning_print(&error);
	}
	return -EIO;
}

static int download(struct settings *settings, const char *build_id, const bool *cancelled)
{
	bool failed = false;

	vec_for_each(server, &settings->servers) {
		int result = ask_server(server, settings->cache, build_id, cancelled);

		if (!result || result == -ECANCELED)
			return result;
		failed |= result != -ENOENT;
	}
	return failed ? -EIO : -ENOENT;
}

/* The oldest with that build id; or with NULL, the oldest that waits for a download. */
static struct request *find(struct debug_fetcher *f, const char *build_id)
{
	vec_for_each(request, &f->requests)
		if (build_id ? streq(request->build_id, build_id) : request->result == -EINPROGRESS)
			return request;
	return NULL;
}

static void forget(struct debug_fetcher *f, struct request *request)
{
	f->news |= request->refused;
	vec_erase(&f->requests, request - f->requests.items, 1);
}

static void forget_expired(struct debug_fetcher *f)
{
	uint64_t now = monotonic_ns();

	for (size_t i = f->requests.count; i--;)
		if (f->requests.items[i].expiry <= now)
			forget(f, &f->requests.items[i]);
}

/* False once we are stopping. */
static bool begin_download(struct debug_fetcher *f, struct request *copy)
{
	HOLD(&f->task.lock);

	while (!f->task.stopping && !find(f, NULL))
		task_wait(&f->task, FOREVER);
	if (f->task.stopping)
		return false;
	*copy = *find(f, NULL);
	f->in_use = f->settings;
	__atomic_store_n(&f->cancelled, false, __ATOMIC_RELAXED);
	return true;
}

static void end_download(struct debug_fetcher *f, const char *build_id, int result)
{
	HOLD(&f->task.lock);
	struct request *request = find(f, build_id);
	bool outdated = f->in_use != f->settings;

	if (outdated)
		settings_destroy(f->in_use);
	f->in_use = NULL;
	task_notify(&f->task);
	if (!request || request->result != -EINPROGRESS || result == -ECANCELED)
		return;
	if (!result) {
		forget(f, request);
	} else if (!outdated) {
		/* The worker would go on saying that the file is on its way. */
		f->news |= request->refused;
		request->result = result;
		request->expiry = monotonic_ns() + RETRY_NS;
	}
}

static void *run(void *context)
{
	struct debug_fetcher *f = context;
	struct request request;

	while (begin_download(f, &request))
		end_download(f, request.build_id,
			     download(f->in_use, request.build_id, &f->cancelled));
	return NULL;
}

int debug_fetcher_start(struct debug_fetcher **fetcher, struct error *error)
{
	struct debug_fetcher *f = *fetcher = must_calloc(1, sizeof(*f));

	return task_start(&f->task, "debuginfod", run, f, error);
}

static bool same_sources(const struct settings *a, const struct settings *b)
{
	bool same = a && a->servers.count == b->servers.count && streq(a->cache, b->cache);

	for (size_t i = 0; same && i < a->servers.count; i++)
		same = streq(a->servers.items[i].url, b->servers.items[i].url);
	return same;
}

void debug_fetcher_configure(struct debug_fetcher *f, const struct worker_options *options)
{
	HOLD(&f->task.lock);
	struct settings *next = settings_create(options);
	bool same = same_sources(f->settings, next);

	for (size_t i = f->requests.count; i--;)
		if (!same || f->requests.items[i].result != -EINPROGRESS)
			forget(f, &f->requests.items[i]);
	if (!same)
		__atomic_store_n(&f->cancelled, true, __ATOMIC_RELAXED);
	if (f->settings != f->in_use)
		settings_destroy(f->settings);
	f->settings = next;
	f->wait_limit = options->timeout / WAIT_SHARE;
	f->waited = 0;
	task_notify(&f->task);
}

void debug_fetcher_stop(struct debug_fetcher *f)
{
	HOLD(&f->task.lock);

	f->task.stopping = true;
	__atomic_store_n(&f->cancelled, true, __ATOMIC_RELAXED);
	task_notify(&f->task);
}

void debug_fetcher_destroy(struct debug_fetcher *f)
{
	debug_fetcher_stop(f);
	task_stop(&f->task, FOREVER);
	settings_destroy(f->settings);
	vec_free(&f->requests);
	free(f);
}

/* It becomes part of a path and of a URL. */
static bool is_build_id(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return length && length <= 2 * (size_t)MAX_BUILD_ID_SIZE && !text[length];
}

/* NULL if there are too many. */
static struct request *add(struct debug_fetcher *f, const char *build_id)
{
	forget_expired(f);
	if (f->requests.count == MAX_REQUESTS)
		return NULL;
	vec_push(&f->requests, { .result = -EINPROGRESS, .expiry = FOREVER });
	memcpy(vec_last(&f->requests)->build_id, build_id, strlen(build_id));
	return vec_last(&f->requests);
}

/* Returns the request as it then stands, or NULL if it is gone. */
static struct request *await(struct debug_fetcher *f, const char *build_id)
{
	uint64_t start = monotonic_ns(), deadline;
	struct request *request = find(f, build_id);

	if (start - f->last_wait >= WAIT_PAUSE_NS)
		f->waited = 0;
	if (request->result != -EINPROGRESS || f->waited >= f->wait_limit)
		return request;
	deadline = start + f->wait_limit - f->waited;
	for (bool in_time = true;
	     in_time && request && request->result == -EINPROGRESS && !f->task.stopping;) {
		in_time = task_wait(&f->task, deadline);
		request = find(f, build_id);
	}
	f->last_wait = monotonic_ns();
	f->waited += f->last_wait - start;
	return request;
}

int debug_fetcher_open(struct debug_fetcher *f, const char *build_id)
{
	HOLD(&f->task.lock);
	struct request *request;
	int fd;

	if (!f->settings->servers.count || !is_build_id(build_id))
		return -ENOENT;
	if (!find(f, build_id)) {
		fd = debug_cache_open(f->settings->cache, build_id);
		if (fd >= 0)
			return fd;
		if (!add(f, build_id))
			return -EIO;
		task_notify(&f->task);
	}
	request = await(f, build_id);
	if (request) {
		request->refused = true;
		return request->result;
	}
	fd = debug_cache_open(f->settings->cache, build_id);
	return fd < 0 ? -EIO : fd;
}

void debug_fetcher_reject(struct debug_fetcher *f, const char *build_id)
{
	HOLD(&f->task.lock);
	struct request *request;

	if (!is_build_id(build_id) || find(f, build_id))
		return;
	debug_cache_remove(f->settings->cache, build_id);
	request = add(f, build_id);
	if (!request)
		return;
	request->result = -EIO;
	request->expiry = monotonic_ns() + RETRY_NS;
	request->refused = true;
}

bool debug_fetcher_has_news(struct debug_fetcher *f)
{
	HOLD(&f->task.lock);
	bool news;

	forget_expired(f);
	news = f->news;
	f->news = false;
	return news;
}
