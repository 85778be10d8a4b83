#include "drun/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "proc/command.h"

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
		return error_set(error, EFBIG, "%s is too long: a script may have at most %d MiB",
				 source->name, D_MAX_SOURCE_SIZE >> 20);
	if (result)
		return error_set_errno(error, -result, "cannot read %s", source->name);
	if (strlen(strbuf_string(&text)) != text.size) {
		error_set(error, EINVAL, "%s has a NUL byte, so it is not a D script",
			  source->name);
		error_hint(error, "if it was saved as UTF-16, save it again as UTF-8");
		return -EINVAL;
	}
	source->text = arena_strdup(arena, text.data);
	return 0;
}

int d_source_read(struct d_source *source, struct arena *arena, struct error *error)
{
	AUTO_CLOSE int fd = streq(source->name, "-")
				    ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				    : open(source->name, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd >= 0)
		return take_text(source, fd, arena, error);
	error_set_errno(error, errno, "failed to open %s", source->name);
	error_hint(error, "-s takes a script's file; for its text, use -n");
	return -ENOENT;
}

/* The preprocessor inherits it. It would take a #! line for a directive. */
static int input_for(const struct d_source *source)
{
	const char *text = source->text + (starts_with(source->text, "\xef\xbb\xbf") ? 3 : 0);
	int fd = memfd_create("script", 0);
	AUTO_STRBUF input = {};

	strbuf_puts(&input, "#line 1 ");
	text_quote(&input, source->name, strlen(source->name));
	strbuf_printf(&input, "\n%s\n", starts_with(text, "#!") ? strchrnul(text, '\n') : text);
	file_write_all(fd, input.data, input.size);
	return fd;
}

int d_source_preprocess(struct d_source *source, const string_vec *arguments,
			const struct d_options *options, struct arena *arena, struct error *error)
{
	CLEANUP(command_deinit) struct command command = { .channel = -1 };
	AUTO_CLOSE int input = input_for(source), output = memfd_create("cpp", MFD_CLOEXEC);
	struct fd_path path = fd_path(input);
	AUTO_VEC string_vec argv = {};
	int result;

	vec_push(&argv, arguments->items[0]);
	vec_push(&argv, options->stdc == 's' ? "-traditional-cpp" : "-std=c99");
	array_for_each(definition, definitions)
		vec_push(&argv, *definition);
	for (size_t i = 1; i < arguments->count; i++)
		vec_push(&argv, arguments->items[i]);
	vec_push(&argv, arena_printf(arena, "-I%s", dirname(arena_strdup(arena, source->name))));
	vec_push(&argv, path.text);
	vec_push(&argv, NULL);
	result = command_prepare(&command,
				 &(struct command_options){ (char **)argv.items, NULL, output },
				 error)
			 ?: command_release(&command, error);
	if (result) {
		error_hint(error, "-C needs the C preprocessor, which is in the package cpp");
		return result;
	}
	if (!command_reap(&command, true) || command.exit_status)
		return error_set(error, EINVAL,
				 "failed to compile script %s: Preprocessor failed to process "
				 "input program",
				 source->name);
	lseek(output, 0, SEEK_SET);
	return take_text(source, output, arena, error);
}
