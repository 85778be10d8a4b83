/* faulttrace profile */
#include <errno.h>

#include "cli/commands.h"
#include "cli/target_arguments.h"
#include "profile/run.h"

/* Not a round number, so that it does not keep step with a program's own timers. */
#define DEFAULT_FREQUENCY 99
#define MAX_FREQUENCY 10000
#define MIN_BUFFER_SIZE (512 << 10) /* holds the largest sample */

static const char usage[] =
	"Usage: faulttrace profile TARGET [OPTION]...\n"
	"\n"
	"Samples the stacks that a target is running, from outside it. It needs no frame "
	"pointers.\n"
	"\n" TARGET_USAGE "\n"
	"  -F HZ             samples a second on each CPU (default 99)\n"
	"  --wall            sample waiting threads too, to see where the time goes off the CPU\n"
	"  -d SECS           stop after this long, if the target's end or Ctrl-C is not first\n"
	"  --format FORMAT   top (the default), folded, pprof, or html for a flame graph\n"
	"  -o FILE           write to FILE; .folded, .pprof, .pb.gz and .html imply their format\n"
	"  --verbose         list every function in top, and shorten no name\n"
	"  --debug-dir DIR   look for debug info here too (repeatable)\n"
	"  --buffer SIZE     room for samples that are yet to be unwound (default 8m or more)\n"
	"\n"
	"  --help, --version\n";

enum {
	OPTION_FORMAT = OPTION_AFTER_TARGET,
	OPTION_BUFFER,
	OPTION_WALL,
};

static const struct option long_options[] = {
	COMMON_OPTIONS,
	TARGET_OPTIONS,
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "wall", no_argument, NULL, OPTION_WALL },
	{ "verbose", no_argument, NULL, OPTION_VERBOSE },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ "buffer", required_argument, NULL, OPTION_BUFFER },
	{},
};

static int take_format(struct profiling_options *options, const char *name, struct error *error)
{
	AUTO_STRBUF names = {};

	for (options->format = profile_formats; options->format->name; options->format++) {
		if (streq(options->format->name, name))
			return 0;
		strbuf_printf(&names, " %s", options->format->name);
	}
	error_set(error, EINVAL, "unknown format '%s'", name);
	error_hint(error, "choose from:%s", strbuf_string(&names));
	return -EINVAL;
}

static int take_option(void *context, int option, char **argv, struct error *error)
{
	struct profiling_options *options = context;
	uint64_t number = 0;
	int result;

	switch (option) {
	case 'F':
		result = options_number("-F", optarg, 1, MAX_FREQUENCY, &number, error);
		options->frequency = number;
		return result;
	case OPTION_WALL:
		options->wall = true;
		return 0;
	case OPTION_FORMAT:
		return take_format(options, optarg, error);
	case OPTION_DEBUG_DIR:
		return options_debug_directory(optarg, &options->debug_directories, error);
	case OPTION_BUFFER:
		return options_buffer_size(optarg, MIN_BUFFER_SIZE, &options->buffer_size, error);
	case 'd':
		return options_duration(optarg, &options->run.duration, error);
	default:
		return options_fallback(option, argv, long_options, usage, error);
	}
}

static int choose_format(struct profiling_options *options, struct error *error)
{
	const char *path = options->run.output.path;

	for (const struct profile_format *format = profile_formats; format->name; format++)
		if (!options->format && matches_any(path, format->files))
			options->format = format;
	options->format = options->format ?: profile_formats;
	if (!options->format->binary || path || !isatty(STDOUT_FILENO))
		return 0;
	error_set(error, EINVAL, "the %s format is not for a terminal", options->format->name);
	error_hint(error, "give -o FILE, or redirect the output");
	return -EINVAL;
}

static void free_directories(struct profiling_options *options)
{
	vec_free(&options->debug_directories);
}

int profile_command(int argc, char **argv)
{
	CLEANUP(free_directories)
	struct profiling_options options = { .frequency = DEFAULT_FREQUENCY };
	CLEANUP(target_arguments_deinit)
	struct target_arguments target = { &options.run.target, &options.run.output };
	struct error error;
	int status, result = target_arguments_parse(&target, argc, argv,
						    TARGET_LETTERS "d:F:", long_options,
						    take_option, &options, &error);

	result = result ?: target_arguments_check(&target, &error);
	result = result ?: choose_format(&options, &error);
	if (result)
		return options_exit_status(result, "faulttrace profile", &error);
	target_share_output(&options.run.target, &options.run.output, options.format->for_people);
	result = profiling_run(&options, &status, &error);
	return target_exit_status(&options.run.target, result, status, &error);
}
