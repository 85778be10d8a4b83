#include "runtime/ruby/extension.h"

#include <libgen.h>

#include "base/file.h"
#include "base/text.h"

/* Beside our own binary: in the tree that built it, and as `make install` lays it out. */
static const char *const extension_directories[] = { "ruby", "../lib/faulttrace/ruby" };

bool ruby_loads_extension(char *const *argv)
{
	bool loads = matches_any(getenv("RUBYOPT"), "*-r*faulttrace*");

	for (; argv && *argv; argv++)
		loads |= matches_any(*argv, "*-r*faulttrace *-r*faulttrace.so") ||
			 (streq(*argv, "-r") && matches_any(argv[1], "*faulttrace *faulttrace.so"));
	return loads;
}

static void add_directories(const char *list, struct arena *arena, string_vec *paths)
{
	for (size_t length; list && *list; list += length + (list[length] == ':')) {
		char *path;

		length = strcspn(list, ":");
		path = arena_printf(arena, "%.*s/" RUBY_EXTENSION, (int)length, list);
		if (!access(path, R_OK))
			vec_push(paths, path);
	}
}

void ruby_list_extensions(char *const *argv, struct arena *arena, string_vec *paths)
{
	AUTO_STRBUF own = {};

	for (; argv && *argv; argv++) {
		const char *value = argv[0][0] && argv[0][1] && argv[0][2] ? *argv + 2 : argv[1];

		if (starts_with(*argv, "-I"))
			add_directories(value, arena, paths);
		else if (starts_with(*argv, "-r") && value && strchr(value, '/'))
			add_directories(dirname(arena_strdup(arena, value)), arena, paths);
	}
	add_directories(getenv("RUBYLIB"), arena, paths);
	if (file_read_link(&own, "/proc/self/exe"))
		return;
	dirname(strbuf_string(&own));
	array_for_each(directory, extension_directories)
		add_directories(arena_printf(arena, "%s/%s", own.data, *directory), arena, paths);
}
