#include <fcntl.h>

#include "base/error.h"
#include "base/library.h"
#include "base/text.h"
#include "cli/commands.h"
#include "proc/mounts.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} subcommands[] = {
	{ "crashes", crashes_command }, { "doctor", doctor_command },
	{ "profile", profile_command }, { "stacks", stacks_command },
	{ "stat", stat_command },
};

/* A file that we open must not become standard output. A command must not inherit these. */
static void fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
			open("/", O_PATH | O_CLOEXEC);
}

static bool may_trace(int argc, char **argv)
{
	return argc > 1 && !matches_any(argv[1], "crashes -h --help -V --version");
}

int main(int argc, char **argv)
{
	fill_standard_descriptors();
	if (library_is_static() && may_trace(argc, argv))
		mounts_supply_missing();
	if (is_run_as_dtrace())
		return dtrace_command(argc, argv);
	array_for_each(subcommand, subcommands)
		if (argc > 1 && streq(argv[1], subcommand->name))
			return subcommand->run(argc - 1, argv + 1);
	return (d_command_is_meant(argc, argv) ? d_command : watch_command)(argc, argv);
}
