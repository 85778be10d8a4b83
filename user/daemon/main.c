#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/options.h"
#include "daemon/service.h"

static const char usage[] = "Usage: faulttraced --config FILE [--check]\n"
			    "\n"
			    "Watches the host or some cgroups, keeps every crash in a store, and "
			    "ships it to the fleet.\n"
			    "Read them with: faulttrace crashes top\n"
			    "\n"
			    "  --config FILE   the configuration; SIGHUP reads it again\n"
			    "  --check         only check it\n"
			    "  --help, --version\n";

enum {
	OPTION_CONFIG = OPTION_OWN,
	OPTION_CHECK,
};

static const struct option long_options[] = {
	COMMON_OPTIONS,
	{ "config", required_argument, NULL, OPTION_CONFIG },
	{ "check", no_argument, NULL, OPTION_CHECK },
	{},
};

static int parse(const char **path, bool *check, int argc, char **argv, struct error *error)
{
	for (int option; (option = getopt_long(argc, argv, ":h", long_options, NULL)) != -1;) {
		if (option == OPTION_CONFIG)
			*path = optarg;
		else if (option == OPTION_CHECK)
			*check = true;
		else
			return options_fallback(option, argv, long_options, usage, error);
	}
	if (*check && !*path && optind < argc)
		*path = argv[optind++];
	if (optind < argc)
		return error_set(error, EINVAL, "unexpected argument '%s'", argv[optind]);
	return *path ? 0 : error_set(error, EINVAL, "no configuration: give --config FILE");
}

int main(int argc, char **argv)
{
	const char *path = NULL;
	bool check = false;
	struct config *config;
	struct error error;
	int result;

	/* The worker's seccomp filter refuses what exit handlers do, such as a leak check. */
	if (streq(argv[1], WORKER_FLAG))
		_exit(worker_main(argc, argv));
	/* Fills closed standard descriptors, or the store's file could become stderr. */
	while ((result = open("/dev/null", O_RDWR)) >= 0 && result <= STDERR_FILENO)
		continue;
	close_fd(&result);
	/* What one thread allocates another frees, and it should all go back to the system. */
	mallopt(M_ARENA_MAX, 1);
	result = parse(&path, &check, argc, argv, &error);
	if (result)
		return options_exit_status(result, "faulttraced", &error);
	result = config_load(path, &config, &error);
	if (!result && check) {
		printf("%s is valid\n", path);
		config_release(config);
	} else if (!result) {
		result = service_run(config, &error);
	}
	return command_exit_status(result, &error);
}
