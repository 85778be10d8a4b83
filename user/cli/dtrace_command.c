/*
 * Being run as dtrace. Builds call that with -h or -G to turn a provider's definition into a header
 * or an object, which on Linux is the job of SystemTap's program of the same name.
 */
#include <errno.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"

#define DEFAULT_DIRECTORY "/usr/bin"

static bool is_for_a_build(int argc, char **argv)
{
	for (int i = 1; i < argc && !streq(argv[i], "--"); i++) {
		size_t flags = argv[i][0] == '-' ? strspn(argv[i] + 1, "CZqvwkhG") : 0;

		if (memchr(argv[i], 'h', flags + !!flags) || memchr(argv[i], 'G', flags + !!flags))
			return true;
	}
	return false;
}

/* SystemTap's is one. We are not, so neither a link to us nor a copy can hand the job back. */
static bool is_a_script(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	char start[3] = "";

	return fd >= 0 && read(fd, start, 2) == 2 && streq(start, "#!");
}

int dtrace_command(int argc, char **argv)
{
	AUTO_FREE char *directories = must_printf("%s:" DEFAULT_DIRECTORY, getenv("PATH") ?: "");
	struct error error;

	if (!is_for_a_build(argc, argv))
		return d_command(argc, argv);
	for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
		AUTO_FREE char *path = must_printf("%s/dtrace", directory);

		if (*directory && is_a_script(path))
			execv(path, argv);
	}
	error_set(&error, ENOENT, "-h and -G need SystemTap's dtrace, which is not installed");
	error_hint(&error, "it is in the package systemtap-sdt-dev");
	error_print(&error);
	return EXIT_FAILURE;
}
