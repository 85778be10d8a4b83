#include "elf/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"

#define LIBRARY "libdebuginfod.so.1"
#define DEFAULT_TIMEOUT_SECONDS "10"
#define RETRY_AFTER_NS (60 * NS_PER_SECOND)

struct debuginfod {
	debuginfod_client *client;
	typeof(debuginfod_find_debuginfo) *find_debuginfo, *find_executable;
	typeof(debuginfod_end) *end;
	uint64_t failed_at;
};

static struct debuginfod *load(void)
{
	struct debuginfod *d = must_calloc(1, sizeof(*d));
	void *library = dlopen(LIBRARY, RTLD_NOW);
	typeof(debuginfod_begin) *begin;

	if (!library) {
		notice("DEBUGINFOD_URLS is set, but " LIBRARY
		       " is missing; install libdebuginfod1");
		return d;
	}
	/* The library's own default would hold a report back for 90 s. */
	setenv("DEBUGINFOD_TIMEOUT", DEFAULT_TIMEOUT_SECONDS, 0);
	begin = dlsym(library, "debuginfod_begin");
	d->end = dlsym(library, "debuginfod_end");
	d->find_debuginfo = dlsym(library, "debuginfod_find_debuginfo");
	d->find_executable = dlsym(library, "debuginfod_find_executable");
	if (begin && d->end && d->find_debuginfo && d->find_executable)
		d->client = begin();
	return d;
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
	if (fd < 0 && fd != -ENOENT) {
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
