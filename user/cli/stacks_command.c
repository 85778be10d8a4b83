/* faulttrace stacks */
#include <errno.h>

#include "cli/commands.h"
#include "cli/target_arguments.h"
#include "live/run.h"

static const char usage[] =
	"Usage: faulttrace stacks TARGET [OPTION]...\n"
	"\n"
	"Shows where each thread of a live process is, what it waits for, and any deadlock.\n"
	"The process is never stopped, woken or signalled.\n"
	"\n"
	"A target is one of:\n"
	"  -p PID            a running process, without its children (repeatable)\n"
	"  --cgroup DIR      each process of a cgroup v2 directory and all beneath it "
	"(repeatable)\n"
	"  --all             each process of the host\n"
	"\n"
	"  --json            write a JSON record for each process\n"
	"  -o FILE           write to FILE\n"
	"  --save DIR        also save a snapshot, for: faulttrace crashes show, and export\n"
	"  --verbose         show each thread on its own, fold nothing, and give the C library's "
	"lines\n"
	"  --debug-dir DIR   look for debug info here too (repeatable)\n"
	"\n"
	"  --help, --version\n";

enum {
	OPTION_SAVE = OPTION_AFTER_TARGET,
};

static const struct option long_options[] = {
	COMMON_OPTIONS,
	TARGET_OPTIONS,
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "save", required_argument, NULL, OPTION_SAVE },
	{ "verbose", no_argument, NULL, OPTION_VERBOSE },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{},
};

static int take_option(void *context, int option, char **argv, struct error *error)
{
	struct stacks_options *options = context;

	if (option == OPTION_DEBUG_DIR)
		return options_debug_directory(optarg, &options->debug_directories, error);
	if (option != OPTION_SAVE)
		return options_fallback(option, argv, long_options, usage, error);
	options->save_directory = optarg;
	return 0;
}

static int check_target(const struct target_arguments *target, struct error *error)
{
	if (target->commands) {
		error_set(error, EINVAL, "stacks looks at a process that is already running");
		error_hint(error, "start the command, and once it is stuck give its pid to -p");
		return -EINVAL;
	}
	if (!target_arguments_kinds(target))
		return error_set(error, EINVAL, "no target: give -p PID, --cgroup DIR or --all");
	return target_arguments_check(target, error);
}

static void free_directories(struct stacks_options *options)
{
	vec_free(&options->debug_directories);
}

int stacks_command(int argc, char **argv)
{
	CLEANUP(free_directories)
	struct stacks_options options = { .output.default_fd = STDOUT_FILENO };
	CLEANUP(target_arguments_deinit)
	struct target_arguments target = { &options.target, &options.output };
	struct error error;
	int result = target_arguments_parse(&target, argc, argv, TARGET_LETTERS, long_options,
					    take_option, &options, &error);

	result = result ?: check_target(&target, &error);
	if (result)
		return options_exit_status(result, "faulttrace stacks", &error);
	return command_exit_status(stacks_run(&options, &error), &error);
}
