/* faulttrace TARGET, and faulttrace -l, which shares its options. */
#include <errno.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/list_probes.h"
#include "cli/target_arguments.h"
#include "watch/watch.h"

#define MIN_BUFFER_SIZE 4096
#define DEFAULT_BUFFER_SIZE (2 << 20)
#define DEFAULT_HISTORY 64

static const char usage[] =
	"Usage: faulttrace TARGET [OPTION]...      watch it; when it crashes, say why\n"
	"       faulttrace -l -p PID | --file FILE  list USDT probes\n"
	"       faulttrace -s FILE | -n CLAUSES     run a D script; add --help for its options\n"
	"       faulttrace stacks TARGET            show where its threads are, and any deadlock\n"
	"       faulttrace profile TARGET           sample its stacks, to see where its time goes\n"
	"       faulttrace stat TARGET              count its cycles, faults and other events\n"
	"       faulttrace crashes top|list|show    read what --save or faulttraced kept\n"
	"       faulttrace doctor                   show what this kernel and user can do\n"
	"\n" TARGET_USAGE "\n"
	"Probes (by default all are armed, and any that costs 1% of a core is disarmed):\n"
	"  --probe SPEC      arm only PROVIDER:NAME[(TYPE,...)], and keep it armed (repeatable)\n"
	"                    Globs are allowed. TYPE: int uint hex float str strn\n"
	"  --no-probes       arm none\n"
	"  --prearm FILE     arm FILE in every process, so that new ones miss nothing "
	"(repeatable)\n"
	"  --buffer SIZE     size of the probe stream (default 2m)\n"
	"\n"
	"Reports:\n"
	"  --json            write JSON Lines\n"
	"  -o FILE           write to FILE\n"
	"  --crashes-only    print only crashes and the summary; probes still go in their "
	"timelines\n"
	"  --report LIST     also report each failing exit, or death by any signal: exit,signal\n"
	"  --verbose         fold and shorten nothing\n"
	"  --history N       events that a crash carries (default 64)\n"
	"  --no-output       do not record standard error, from which a crash gets its last words\n"
	"  --debug-dir DIR   look for debug info here too (repeatable)\n"
	"  --save DIR        keep each crash's snapshot in DIR\n"
	"  --fail-on-crash   exit with 1, not 0, if any watched process crashed\n"
	"\n"
	"  --help, --version\n";

enum {
	OPTION_PROBE = OPTION_AFTER_TARGET,
	OPTION_NO_PROBES,
	OPTION_NO_OUTPUT,
	OPTION_REPORT,
	OPTION_PREARM,
	OPTION_BUFFER,
	OPTION_HISTORY,
	OPTION_SAVE,
	OPTION_CRASHES_ONLY,
	OPTION_FAIL_ON_CRASH,
	OPTION_FILE,
};

static const struct option long_options[] = {
	COMMON_OPTIONS,
	TARGET_OPTIONS,
	{ "probe", required_argument, NULL, OPTION_PROBE },
	{ "no-probes", no_argument, NULL, OPTION_NO_PROBES },
	{ "no-output", no_argument, NULL, OPTION_NO_OUTPUT },
	{ "report", required_argument, NULL, OPTION_REPORT },
	{ "prearm", required_argument, NULL, OPTION_PREARM },
	{ "buffer", required_argument, NULL, OPTION_BUFFER },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "verbose", no_argument, NULL, OPTION_VERBOSE },
	{ "history", required_argument, NULL, OPTION_HISTORY },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ "crashes-only", no_argument, NULL, OPTION_CRASHES_ONLY },
	{ "fail-on-crash", no_argument, NULL, OPTION_FAIL_ON_CRASH },
	{ "save", required_argument, NULL, OPTION_SAVE },
	{ "file", required_argument, NULL, OPTION_FILE },
	{},
};

struct arguments {
	struct watch_options watch;
	bool list;
	string_vec files;
	struct target_arguments target;
};

static void arguments_deinit(struct arguments *a)
{
	target_arguments_deinit(&a->target);
	vec_free(&a->watch.specs);
	vec_free(&a->watch.prearm);
	vec_free(&a->watch.debug_directories);
	vec_free(&a->files);
}

static int take_option(void *context, int option, char **argv, struct error *error)
{
	struct arguments *a = context;
	struct watch_options *watch = &a->watch;
	uint64_t number = 0;
	int result;

	switch (option) {
	case OPTION_HISTORY:
		result = options_number("--history", optarg, 0, FT_MAX_HISTORY, &number, error);
		watch->history_size = number;
		return result;
	case OPTION_BUFFER:
		return options_buffer_size(optarg, MIN_BUFFER_SIZE, &watch->buffer_size, error);
	case OPTION_PROBE:
		return probe_spec_parse(optarg, vec_add(&watch->specs), error);
	case OPTION_DEBUG_DIR:
		return options_debug_directory(optarg, &watch->debug_directories, error);
	case OPTION_REPORT:
		return watch_parse_reports("--report", optarg, &watch->reports, error);
	case OPTION_PREARM:
		vec_push(&watch->prearm, optarg);
		return 0;
	case OPTION_FILE:
		vec_push(&a->files, optarg);
		return 0;
	case OPTION_SAVE:
		watch->save_directory = optarg;
		return 0;
	case 'l':
		a->list = true;
		return 0;
	case OPTION_CRASHES_ONLY:
		watch->output.crashes_only = true;
		return 0;
	case OPTION_FAIL_ON_CRASH:
		watch->fail_on_crash = true;
		return 0;
	case OPTION_NO_PROBES:
		watch->no_probes = true;
		return 0;
	case OPTION_NO_OUTPUT:
		watch->records_output = false;
		return 0;
	default:
		return options_fallback(option, argv, long_options, usage, error);
	}
}

static int check_combination(const struct arguments *a, struct error *error)
{
	const struct watch_options *watch = &a->watch;
	const struct target_options *target = &watch->target;
	int kinds = target_arguments_kinds(&a->target);

	if (a->list && (kinds > !!target->pids.count || (!kinds && !a->files.count)))
		return error_set(error, EINVAL, "-l lists the probes of -p PID or of --file FILE");
	if (!a->list && a->files.count)
		return error_set(error, EINVAL, "--file goes with -l; to arm a file, use --prearm");
	if ((kinds || !a->list || target->command.user) &&
	    target_arguments_check(&a->target, error))
		return -EINVAL;
	if (watch->no_probes && (watch->specs.count || watch->prearm.count))
		return error_set(error, EINVAL, "--no-probes contradicts --probe and --prearm");
	return 0;
}

int watch_command(int argc, char **argv)
{
	CLEANUP(arguments_deinit)
	struct arguments a = {
		.watch = { .output.default_fd = STDOUT_FILENO,
			   .records_output = true,
			   .buffer_size = DEFAULT_BUFFER_SIZE,
			   .history_size = DEFAULT_HISTORY },
		.target = { .options = &a.watch.target, .output = &a.watch.output },
	};
	struct error error;
	int status, result;

	if (argc < 2) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	result = target_arguments_parse(&a.target, argc, argv, TARGET_LETTERS "l", long_options,
					take_option, &a, &error);
	result = result ?: check_combination(&a, &error);
	if (result)
		return options_exit_status(result, "faulttrace", &error);
	if (a.list) {
		result = list_probes(&a.watch.target.pids, &a.files, &a.watch.specs,
				     &a.watch.output, &error);
		return command_exit_status(result, &error);
	}
	a.watch.output.brief = !a.watch.specs.count && !a.watch.output.verbose;
	target_share_output(&a.watch.target, &a.watch.output, !a.watch.output.json);
	result = watch_run(&a.watch, &status, &error);
	return target_exit_status(&a.watch.target, result, status, &error);
}
