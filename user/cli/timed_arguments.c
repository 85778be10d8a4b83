#include "cli/timed_arguments.h"

#include <errno.h>

#include "base/clock.h"

#define MIN_SECONDS 0.001
#define MAX_SECONDS 1e9

static int take_duration(const char *text, uint64_t *duration, struct error *error)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || text[strspn(text, "0123456789.")] || seconds < MIN_SECONDS ||
	    seconds > MAX_SECONDS)
		return error_set(error, EINVAL,
				 "-d needs a number of seconds, such as 30 or 0.5, not '%s'", text);
	*duration = (uint64_t)(seconds * NS_PER_SECOND);
	return 0;
}

int timed_arguments_take(struct timed_options *options, int option, char **argv,
			 const struct option *known, const char *usage, struct error *error)
{
	if (option == 'd')
		return take_duration(optarg, &options->duration, error);
	if (option != 'o')
		return options_fallback(option, argv, known, usage, error);
	options->output.path = optarg;
	return 0;
}
