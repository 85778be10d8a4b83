#include "drun/sources.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/text.h"
#include "dlang/parse/source_text.h"
#include "proc/command.h"

#define PREPROCESSOR_SECONDS 10
#define PREPROCESSOR_MIB 512

/* The last few let the C library's headers be included. */
static const char *const definitions[] = {
	"-D__SUNW_D=1", "-D__SUNW_D_64=1",     "-D__FAULTTRACE__=1",
	"-U__GNUC__",	"-D__attribute__(x)=",
};

static int take_text(struct d_source *source, int fd, struct arena *arena, struct error *error)
{
	AUTO_STRBUF text = {};
	int result = file_read_fd(fd, D_MAX_SOURCE_SIZE, &text);

	if (result == -EFBIG)
		return error_set(error, EFBIG,
				 "%s is too long: a script may have at most %d MiB, after -C too",
				 source->name, D_MAX_SOURCE_SIZE >> 20);
	if (result)
		return error_set_errno(error, -result, "cannot read %s", source->name);
	if (strlen(strbuf_string(&text)) != text.size) {
		error_set(error, EINVAL, "%s has a NUL byte, so it is not a D script",
			  source->name);
		error_hint(error, "if it was saved as UTF-16, save it again as UTF-8");
		return -EINVAL;
	}
	/* With no other line end, a comment or a #! line would take in all that follows it. */
	for (char *at = strchr(text.data, '\n') ? NULL : text.data; at && (at = strchr(at, '\r'));)
		*at = '\n';
	source->text = arena_strdup(arena, text.data);
	return 0;
}

int d_source_read(struct d_source *source, struct arena *arena, struct error *error)
{
	AUTO_CLOSE int fd = streq(source->name, "-")
				    ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				    : open(source->name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	int result;

	if (fd >= 0)
		return take_text(source, fd, arena, error);
	result = error_set_errno(error, errno, "failed to open %s", source->name);
	if (result == -ENOENT || result == -ENAMETOOLONG)
		error_hint(error, "-s takes a script's file; for its text, use -n");
	return result;
}

static int add_library(d_source_vec *sources, const char *folder, const char *name,
		       struct arena *arena, struct map *seen, struct error *error)
{
	struct d_source source = { arena_printf(arena, "%s/%s", folder, name), NULL, D_NAME,
				   .is_included = true };
	int result;

	if (map_get(seen, name, strlen(name)))
		return 0;
	map_put(seen, name, strlen(name), seen);
	result = d_source_read(&source, arena, error);
	for (const char *at = source.text; !result && at && (at = strstr(at, "depends_on")); at++) {
		char needed[NAME_MAX + 1];

		/* One that is not there is taken for one of DTrace's own, which are built in. */
		if (sscanf(at, "depends_on library %255[^/ \t\r\n]", needed) == 1 &&
		    !access(arena_printf(arena, "%s/%s", folder, needed), F_OK))
			result = add_library(sources, folder, needed, arena, seen, error);
	}
	vec_push(sources, source);
	return result;
}

int d_sources_add_libraries(d_source_vec *sources, const char *folder, struct arena *arena,
			    struct error *error)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(folder, &entries, NULL, alphasort), result = 0;
	AUTO_MAP seen = {};

	if (count < 0)
		return error_set_errno(error, errno, "cannot read the libraries in %s", folder);
	for (int i = 0; i < count; i++) {
		if (!result && matches_any(entries[i]->d_name, "[!.]*.d"))
			result = add_library(sources, folder, entries[i]->d_name, arena, &seen,
					     error);
		free(entries[i]);
	}
	return result;
}

/* The preprocessor would take a #! line for a directive. */
static int write_input(struct d_source *source, int fd)
{
	const char *text = d_source_start(source).at;
	AUTO_STRBUF input = {};

	strbuf_puts(&input, "#line 1 ");
	text_quote(&input, source->name, strlen(source->name));
	strbuf_printf(&input, "\n%s\n", starts_with(text, "#!") ? strchrnul(text, '\n') : text);
	return file_write_all(fd, input.data, input.size);
}

/* A few lines of macros can expand without end. */
static int limit_resources(pid_t pid, struct error *error)
{
	static const struct {
		int resource;
		rlim_t most;
	} limits[] = {
		{ RLIMIT_CPU, PREPROCESSOR_SECONDS },
		{ RLIMIT_DATA, PREPROCESSOR_MIB << 20 },
		{ RLIMIT_FSIZE, D_MAX_SOURCE_SIZE + 1 },
		{ RLIMIT_CORE, 0 },
	};

	array_for_each(limit, limits) {
		struct rlimit now;

		getrlimit(limit->resource, &now);
		now.rlim_cur = now.rlim_max = MIN(now.rlim_cur, limit->most);
		if (prlimit(pid, limit->resource, &now, NULL))
			return error_set_errno(error, errno, "cannot limit the C preprocessor");
	}
	return 0;
}

static int run_preprocessor(const struct d_source *source, char *const *argv, int output,
			    struct error *error)
{
	CLEANUP(command_deinit) struct command command = { .channel = -1 };
	int result =
		command_prepare(&command, &(struct command_options){ argv, NULL, output }, error);

	result = result ?: limit_resources(command.pid, error) ?: command_release(&command, error);
	if (result == -ENOENT)
		error_hint(error, "-C needs the C preprocessor, which is in the package cpp");
	if (result || (command_reap(&command, true) && !command.exit_status) ||
	    lseek(output, 0, SEEK_END) > D_MAX_SOURCE_SIZE)
		return result;
	error_set(error, EINVAL,
		  "failed to compile script %s: Preprocessor failed to process input program",
		  source->name);
	error_hint(error, "it says why above; it may use at most %d s of CPU time and %d MiB",
		   PREPROCESSOR_SECONDS, PREPROCESSOR_MIB);
	return -EINVAL;
}

int d_source_preprocess(struct d_source *source, const string_vec *arguments,
			const struct d_options *options, struct arena *arena, struct error *error)
{
	AUTO_CLOSE int input = memfd_create("script", 0); /* for the preprocessor to inherit */
	AUTO_CLOSE int output = memfd_create("cpp", MFD_CLOEXEC);
	int result = input < 0 || output < 0 ? -errno : write_input(source, input);
	struct fd_path path = fd_path(input);
	AUTO_VEC string_vec argv = {};

	if (result)
		return error_set_errno(error, -result, "cannot preprocess %s", source->name);
	vec_push(&argv, arguments->items[0]);
	vec_push(&argv, options->stdc == 's' ? "-traditional-cpp" : "-std=c99");
	array_for_each(definition, definitions)
		vec_push(&argv, *definition);
	for (size_t i = 1; i < arguments->count; i++)
		vec_push(&argv, arguments->items[i]);
	vec_push(&argv, arena_printf(arena, "-I%s", dirname(arena_strdup(arena, source->name))));
	vec_push(&argv, path.text);
	vec_push(&argv, NULL);
	result = run_preprocessor(source, (char **)argv.items, output, error);
	lseek(output, 0, SEEK_SET);
	return result ?: take_text(source, output, arena, error);
}
