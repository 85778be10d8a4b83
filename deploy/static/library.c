/* base/library.h for the static build: a library is either linked in, or cannot be had. */
#include "base/library.h"

#include <errno.h>
#include <sqlite3.h>
#include <zstd.h>

#include "base/text.h"
#include "store/sqlite_functions.h"

#define FUNCTION(function) { #function, (void *)function },

static const struct {
	const char *name;
	void *address;
} functions[] = { SQLITE(FUNCTION) FUNCTION(ZSTD_decompress) };

static void *find_function(const char *name)
{
	array_for_each(function, functions)
		if (streq(function->name, name))
			return function->address;
	return NULL;
}

int library_load(const char *file, const char *package, const char *names, void *pointers,
		 struct error *error)
{
	void **pointer = pointers;

	while (*names && (*pointer++ = find_function(names)))
		names += strlen(names) + 1;
	if (!*names)
		return 0;
	error_set(error, ELIBACC, "this needs %s, which the static faulttrace leaves out", file);
	error_hint(error, "use the ordinary build for the fleet and for debuginfod");
	return -ELIBACC;
}

bool library_is_static(void)
{
	return true;
}

/* SQLite can load extensions. Any shared library would bring the host's C library with it. */
void *refuse_dlopen(const char *file, int flags) __asm__("__wrap_dlopen");

void *refuse_dlopen(const char *file, int flags)
{
	return NULL;
}
