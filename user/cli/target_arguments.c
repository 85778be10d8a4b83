#include "cli/target_arguments.h"

#include <errno.h>
#include <limits.h>

void target_arguments_deinit(struct target_arguments *target)
{
	vec_free(&target->options->pids);
	vec_free(&target->options->cgroups);
	arena_deinit(&target->arena);
	vec_free(&target->words);
}

static int split_command(struct target_arguments *target, const char *text, struct error *error)
{
	char *rest = arena_strdup(&target->arena, text);

	target->commands++;
	for (char *word; (word = strtok_r(rest, " \t\r\n", &rest));)
		vec_push(&target->words, word);
	if (!target->words.count)
		return error_set(error, EINVAL, "-c needs a command");
	vec_push(&target->words, NULL);
	target->options->command.argv = target->words.items;
	return 0;
}

int target_arguments_take(struct target_arguments *target, int option, struct error *error)
{
	struct target_options *options = target->options;
	uint64_t number = 0;
	int result;

	switch (option) {
	case 'p':
		result = options_number("-p", optarg, 1, INT_MAX, &number, error);
		vec_push(&options->pids, (int)number);
		return result;
	case 'c':
		return split_command(target, optarg, error);
	case 'u':
		options->command.user = optarg;
		return 0;
	case OPTION_CGROUP:
		vec_push(&options->cgroups, optarg);
		return 0;
	case OPTION_ALL:
		options->all = true;
		return 0;
	case 'o':
		target->output->path = optarg;
		return 0;
	case OPTION_JSON:
		target->output->json = true;
		return 0;
	case OPTION_VERBOSE:
		target->output->verbose = true;
		return 0;
	default:
		return -ENOENT;
	}
}

int target_arguments_parse(struct target_arguments *target, int argc, char **argv,
			   const char *letters, const struct option *known, option_fn *take,
			   void *context, struct error *error)
{
	for (;;) {
		int before = optind, option = getopt_long(argc, argv, letters, known, NULL);
		int result;

		if (option == -1 && optind == before && optind < argc) {
			error_set(error, EINVAL, "unexpected argument '%s'", argv[optind]);
			error_hint(error,
				   "to launch a command, put -- before it; for a process, -p");
			return -EINVAL;
		}
		if (option == -1 && optind > before && optind == argc)
			return error_set(error, EINVAL, "-- needs a command after it");
		if (option == -1)
			break;
		result = target_arguments_take(target, option, error);
		if (result == -ENOENT)
			result = take(context, option, argv, error);
		if (result)
			return result;
	}
	if (optind < argc) {
		target->options->command.argv = argv + optind;
		target->commands++;
	}
	return 0;
}

int target_arguments_kinds(const struct target_arguments *target)
{
	const struct target_options *options = target->options;

	return !!options->pids.count + !!options->cgroups.count + options->all + target->commands;
}

int target_arguments_check(const struct target_arguments *target, struct error *error)
{
	int kinds = target_arguments_kinds(target);

	if (!kinds)
		return error_set(error, EINVAL,
				 "no target: give -p PID, -- CMD, --cgroup DIR or --all");
	if (kinds > 1)
		return error_set(error, EINVAL,
				 "give one kind of target: -p, a command, --cgroup or --all");
	if (target->options->command.user && !target->commands)
		return error_set(error, EINVAL,
				 "-u applies only to a command that faulttrace launches");
	return 0;
}

void target_share_output(struct target_options *target, struct output_options *output,
			 bool for_people)
{
	output->default_fd = target->command.argv && for_people ? STDERR_FILENO : STDOUT_FILENO;
	if (target->command.argv && !for_people && !output->path)
		target->command.stdout_fd = STDERR_FILENO;
}

int target_exit_status(const struct target_options *target, int result, int command_status,
		       const struct error *error)
{
	if (result)
		error_print(error);
	if (command_status >= 0)
		return command_status;
	return !result ? EXIT_SUCCESS : target->command.argv ? EXIT_TRACER_FAILED : EXIT_FAILURE;
}
