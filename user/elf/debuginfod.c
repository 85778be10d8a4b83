#include "elf/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/library.h"
#include "base/wait.h"

#define LIBRARY "libdebuginfod.so.1"
#define DEFAULT_TIMEOUT_SECONDS "10"
#define RETRY_AFTER_NS (60 * NS_PER_SECOND)

struct debuginfod {
	debuginfod_client *client;
	typeof(debuginfod_find_debuginfo) *find_debuginfo, *find_executable;
	typeof(debuginfod_end) *end;
	uint64_t failed_at;
};

/* The library calls this at least once a second, and gives up if it returns 1. */
static int on_progress(debuginfod_client *client, long done, long total)
{
	return stop_signal_is_pending();
}

static struct debuginfod *load(void)
{
	struct debuginfod *d = must_calloc(1, sizeof(*d));
	void *library = library_is_static() ? NULL : dlopen(LIBRARY, RTLD_NOW);
	typeof(debuginfod_set_progressfn) *set_progress;
	typeof(debuginfod_begin) *begin;

	if (!library) {
		notice("DEBUGINFOD_URLS is set, but %s",
		       library_is_static()
			       ? "the static faulttrace leaves debuginfod out; use --debug-dir, or "
				 "--save and the ordinary build's crashes show"
			       : LIBRARY " is missing; install libdebuginfod1");
		return d;
	}
	/* The library's own defaults would hold a report back for three tries of 90 s. */
	setenv("DEBUGINFOD_TIMEOUT", DEFAULT_TIMEOUT_SECONDS, 0);
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0);
	set_progress = dlsym(library, "debuginfod_set_progressfn");
	begin = dlsym(library, "debuginfod_begin");
	d->end = dlsym(library, "debuginfod_end");
	d->find_debuginfo = dlsym(library, "debuginfod_find_debuginfo");
	d->find_executable = dlsym(library, "debuginfod_find_executable");
	if (begin && d->end && d->find_debuginfo && d->find_executable)
		d->client = begin();
	if (d->client && set_progress)
		set_progress(d->client, on_progress);
	return d;
}

/*
 * Debian 12's library takes a cancelled download for a file that no server has. It leaves an empty
 * file in its cache, and would not ask again for ten minutes.
 */
static void forget_miss(const char *build_id, bool executable)
{
	static const char *const caches[][2] = {
		{ "DEBUGINFOD_CACHE_PATH", "" },
		{ "XDG_CACHE_HOME", "/debuginfod_client" },
		{ "HOME", "/.cache/debuginfod_client" },
		{ "HOME", "/.debuginfod_client_cache" },
	};

	array_for_each(cache, caches) {
		const char *parent = getenv((*cache)[0]);
		AUTO_FREE char *path =
			must_printf("%s%s/%s/%s", parent ?: "", (*cache)[1], build_id,
				    executable ? "executable" : "debuginfo");
		struct stat status;

		if (parent && !lstat(path, &status) && !status.st_size)
			unlink(path);
	}
}

int debuginfod_fetch(struct debuginfod **client, const char *build_id, bool executable)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	struct debuginfod *d;
	int fd;

	if (!urls || !urls[0])
		return -ENOENT;
	d = *client = *client ?: load();
	if (!d->client || (d->failed_at && monotonic_ns() - d->failed_at < RETRY_AFTER_NS))
		return -ENOENT;
	fd = (executable ? d->find_executable
			 : d->find_debuginfo)(d->client, (const unsigned char *)build_id, 0, NULL);
	if (fd < 0 && stop_signal_is_pending()) {
		notice("a signal ended a download from debuginfod, so some frames may lack names");
		forget_miss(build_id, executable);
		d->failed_at = monotonic_ns();
	} else if (fd < 0 && fd != -ENOENT) {
		notice("debuginfod failed: %s; check DEBUGINFOD_URLS. Going on without it for 60 s",
		       strerror(-fd));
		d->failed_at = monotonic_ns();
	}
	return fd;
}

void debuginfod_destroy(struct debuginfod *d)
{
	if (d && d->client)
		d->end(d->client);
	free(d);
}
