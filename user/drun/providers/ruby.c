/* What it takes to run a script that was written for the Rubies of old. */
#include <libgen.h>

#include "base/file.h"
#include "base/text.h"
#include "drun/providers/user_probes.h"

/* Each of today's probes that took over from others, with the same arguments. */
static const struct {
	const char *name, *earlier[2];
} renamed[] = {
	{ "method-entry", { "function-entry" } },
	{ "method-return", { "function-return" } },
	{ "object-create", { "object-create-start", "object-create-done" } },
};

/* Beside our own binary: in the tree that built it, and as `make install` lays it out. */
static const char *const extension_directories[] = { "ruby", "../lib/faulttrace/ruby" };

const char *d_ruby_earlier_name(const char *glob, const char *name)
{
	array_for_each(probe, renamed)
		array_for_each(earlier, probe->earlier)
			if (*earlier && streq(probe->name, name) && d_field_matches(glob, *earlier))
				return *earlier;
	return NULL;
}

static bool is_of_ruby(const struct d_wanted *wanted, const char *name)
{
	AUTO_FREE char *glob = must_strdup(wanted->description->fields[D_NAME]);

	usdt_normalize_name(glob);
	return starts_with(wanted->provider, "ruby") && *glob &&
	       (d_field_matches(glob, name) || d_ruby_earlier_name(glob, name));
}

bool d_ruby_needs_extension(const struct d_wanted *wanted)
{
	return is_of_ruby(wanted, "object-free");
}

bool d_ruby_needs_tracing_on(const struct d_wanted *wanted)
{
	return is_of_ruby(wanted, "method-entry") || is_of_ruby(wanted, "method-return");
}

bool d_ruby_loads_extension(char *const *argv)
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
		path = arena_printf(arena, "%.*s/" D_RUBY_EXTENSION, (int)length, list);
		if (!access(path, R_OK))
			vec_push(paths, path);
	}
}

void d_ruby_list_extensions(char *const *argv, struct arena *arena, string_vec *paths)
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
