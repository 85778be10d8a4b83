/* faulttrace stat */
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/target_arguments.h"
#include "stat/stat.h"

#define MIN_INTERVAL_MS 10
#define MAX_INTERVAL_MS 86400000
#define DEFAULT_EVENTS                                                                \
	"task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions," \
	"branches,branch-misses,cache-references,cache-misses"

static const char usage[] =
	"Usage: faulttrace stat TARGET [OPTION]...\n"
	"\n"
	"Counts events, for each process or cgroup that is given.\n"
	"\n" TARGET_USAGE "\n"
	"  -e EVENT,...      count these (repeatable); exit with a failure if the machine lacks "
	"one\n"
	"  -I MS             show the counts of each interval\n"
	"  -d SECS           stop after this long, if the target's end or Ctrl-C is not first\n"
	"  --json            write JSON Lines\n"
	"  -o FILE           write to FILE\n"
	"\n"
	"Events have perf's names. After one, :u counts user code alone, and :k the kernel.\n"
	"  By default:  task-clock context-switches cpu-migrations page-faults cycles "
	"instructions\n"
	"               branches branch-misses cache-references cache-misses\n"
	"  Also:        cpu-clock minor-faults major-faults alignment-faults emulation-faults\n"
	"               ref-cycles bus-cycles stalled-cycles-frontend stalled-cycles-backend\n"
	"  Caches:      L1-dcache L1-icache LLC dTLB iTLB branch node, each followed by\n"
	"               -loads -load-misses -stores -store-misses -prefetches -prefetch-misses\n"
	"\n"
	"  --help, --version\n";

static const struct option long_options[] = {
	COMMON_OPTIONS,
	TARGET_OPTIONS,
	{ "json", no_argument, NULL, OPTION_JSON },
	{},
};

static int take_option(void *context, int option, char **argv, struct error *error)
{
	struct counting_options *options = context;
	uint64_t number = 0;
	int result;

	switch (option) {
	case 'e':
		options->events_named = true;
		return counter_events_parse(optarg, &options->events, error);
	case 'I':
		result = options_number("-I", optarg, MIN_INTERVAL_MS, MAX_INTERVAL_MS, &number,
					error);
		options->interval = number * NS_PER_MS;
		return result;
	case 'd':
		return options_duration(optarg, &options->run.duration, error);
	default:
		return options_fallback(option, argv, long_options, usage, error);
	}
}

static void free_events(struct counting_options *options)
{
	vec_free(&options->events);
}

int stat_command(int argc, char **argv)
{
	CLEANUP(free_events) struct counting_options options = {};
	CLEANUP(target_arguments_deinit)
	struct target_arguments target = { &options.run.target, &options.run.output };
	struct error error;
	int status, result = target_arguments_parse(&target, argc, argv,
						    TARGET_LETTERS "d:e:I:", long_options,
						    take_option, &options, &error);

	result = result ?: target_arguments_check(&target, &error);
	if (!result && !options.events_named)
		result = counter_events_parse(DEFAULT_EVENTS, &options.events, &error);
	if (result)
		return options_exit_status(result, "faulttrace stat", &error);
	target_share_output(&options.run.target, &options.run.output, !options.run.output.json);
	result = counting_run(&options, &status, &error);
	return target_exit_status(&options.run.target, result, status, &error);
}
