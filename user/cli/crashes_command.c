/* faulttrace crashes show and export */
#include <errno.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "render/output.h"
#include "session/saved_crash.h"
#include "store/core_file.h"

static const char usage[] =
	"Usage: faulttrace crashes show FILE [--json] [--verbose] [--debug-dir DIR]... [-o FILE]\n"
	"       faulttrace crashes export FILE [-o CORE]\n"
	"\n"
	"FILE is a crash that faulttrace --save DIR kept. Neither command needs root.\n"
	"  show     report on it again, with whatever debug info is here now\n"
	"  export   write it as a small ELF core, for: gdb PROGRAM CORE\n";

static const struct option long_options[] = {
	COMMON_OPTIONS,
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "verbose", no_argument, NULL, OPTION_VERBOSE },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{},
};

struct arguments {
	bool export;
	const char *path;
	struct output_options output;
	struct debug_search search;
};

static void arguments_deinit(struct arguments *a)
{
	debug_search_deinit(&a->search);
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

static int parse(struct arguments *a, int argc, char **argv, struct error *error)
{
	for (int option; (option = getopt_long(argc, argv, ":o:h", long_options, NULL)) != -1;) {
		int result = 0;

		if (option == 'o')
			a->output.path = optarg;
		else if (option == OPTION_JSON)
			a->output.json = true;
		else if (option == OPTION_VERBOSE)
			a->output.verbose = true;
		else if (option == OPTION_DEBUG_DIR)
			result = options_debug_directory(optarg, &a->search.directories, error);
		else
			result = options_fallback(option, argv, long_options, usage, error);
		if (result)
			return result;
	}
	a->export = streq(argv[optind], "export");
	if (!a->export && !streq(argv[optind], "show"))
		return error_set(error, EINVAL, "crashes needs show or export");
	if (argc - optind != 2)
		return error_set(error, EINVAL, "crashes %s needs one FILE", argv[optind]);
	a->path = argv[optind + 1];
	if (a->export && a->output.json)
		return error_set(error, EINVAL,
				 "a core has no JSON form; use: crashes show --json");
	if (a->export && !a->output.path && isatty(STDOUT_FILENO))
		return error_set(error, EINVAL, "a core is not for a terminal; give -o CORE");
	if (a->output.path && is_same_file(a->output.path, a->path))
		return error_set(error, EINVAL, "-o %s would destroy the saved crash",
				 a->output.path);
	return 0;
}

static int run(struct arguments *a, struct error *error)
{
	CLEANUP(saved_crash_deinit) struct saved_crash crash = {};
	CLEANUP(output_close) struct output output = {};
	int result =
		saved_crash_open(&crash, a->path, error) ?: output_open(&output, &a->output, error);

	if (result)
		return result;
	if (a->export) {
		core_file_build(crash.report, &output.page.text);
	} else {
		saved_crash_reanalyse(&crash, &a->search);
		output_crash(&output, crash.report);
	}
	return output_flush(&output, 0, error);
}

int crashes_command(int argc, char **argv)
{
	CLEANUP(arguments_deinit) struct arguments a = { .output.default_fd = STDOUT_FILENO };
	struct error error;
	int result = parse(&a, argc, argv, &error);

	if (result)
		return options_exit_status(result, "faulttrace crashes", &error);
	return command_exit_status(run(&a, &error), &error);
}
