#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define MAX_TYPO_DISTANCE 2
#define MAX_BUFFER_SIZE (1 << 30)
#define MIN_SECONDS 0.001
#define MAX_SECONDS 1e9

static int unknown_option(const char *word, const struct option *known, struct error *error)
{
	AUTO_FREE char *name = must_printf("%.*s", (int)strcspn(word, "="), word);
	const struct option *nearest = NULL;
	size_t best = MAX_TYPO_DISTANCE + 1;

	for (; known->name; known++) {
		size_t distance = edit_distance(name + strspn(name, "-"), known->name);

		if (distance < best) {
			best = distance;
			nearest = known;
		}
	}
	if (nearest && !best && starts_with(name, "--"))
		return error_set(error, EINVAL, "%s takes no value", name);
	error_set(error, EINVAL, "unknown option %s", name);
	if (nearest)
		error_hint(error, "did you mean --%s?", nearest->name);
	return -EINVAL;
}

int options_fallback(int option, char **argv, const struct option *known, const char *usage,
		     struct error *error)
{
	if (option == OPTION_HELP || option == 'h' || option == OPTION_VERSION) {
		fputs(option == OPTION_VERSION ? "faulttrace " FAULTTRACE_VERSION "\n" : usage,
		      stdout);
		return OPTIONS_ANSWERED;
	}
	if (option == ':')
		return error_set(error, EINVAL, "%s needs a value", argv[optind - 1]);
	if (optopt && optopt < OPTION_HELP)
		return error_set(error, EINVAL, "unknown option -%c", optopt);
	return unknown_option(argv[optind - 1], known, error);
}

static bool parse_digits(const char *text, uint64_t *number, char **end)
{
	errno = 0;
	*number = strtoull(text, end, 10);
	return isdigit((unsigned char)text[0]) && !errno;
}

int options_number(const char *flag, const char *text, uint64_t min, uint64_t max, uint64_t *number,
		   struct error *error)
{
	char *end;

	if (parse_digits(text, number, &end) && !*end && *number >= min && *number <= max)
		return 0;
	return error_set(error, EINVAL,
			 "%s needs a number from %" PRIu64 " to %" PRIu64 ", not '%s'", flag, min,
			 max, text);
}

int options_size(const char *flag, const char *text, uint64_t min, uint64_t max, uint64_t *bytes,
		 struct error *error)
{
	static const char units[] = "kmgt";
	char *end;
	double size = strtod(text, &end);
	bool valid = isdigit((unsigned char)text[0]) && end == text + strspn(text, "0123456789.");
	const char *unit;

	end += strspn(end, " ");
	unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
	if (unit) {
		size *= (double)(1ULL << 10 * (unit - units + 1));
		end += tolower((unsigned char)end[1]) == 'i' ? 2 : 1;
	}
	/* A fraction needs a unit. */
	valid = valid && (unit || !strchr(text, '.'));
	if (valid && (!*end || strcasecmp(end, "b") == 0) && size >= (double)min &&
	    size <= (double)max) {
		*bytes = (uint64_t)size;
		return 0;
	}
	return error_set(error, EINVAL,
			 "%s needs a size from %" PRIu64 "k to %" PRIu64
			 "m, such as 64k or 8m, not '%s'",
			 flag, min >> 10, max >> 20, text);
}

int options_buffer_size(const char *text, uint64_t min, size_t *size, struct error *error)
{
	uint64_t wanted = 0;
	int result = options_size("--buffer", text, min, MAX_BUFFER_SIZE, &wanted, error);

	for (*size = (size_t)getpagesize(); !result && *size < wanted;)
		*size *= 2;
	return result;
}

int options_duration(const char *text, uint64_t *nanoseconds, struct error *error)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || text[strspn(text, "0123456789.")] || seconds < MIN_SECONDS ||
	    seconds > MAX_SECONDS)
		return error_set(error, EINVAL,
				 "-d needs a number of seconds, such as 30 or 0.5, not '%s'", text);
	*nanoseconds = (uint64_t)(seconds * NS_PER_SECOND);
	return 0;
}

int options_debug_directory(const char *path, string_vec *directories, struct error *error)
{
	struct stat status;
	int code = stat(path, &status) ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;

	if (code)
		return error_set_errno(error, code, "--debug-dir %s", path);
	vec_push(directories, path);
	return 0;
}

int options_exit_status(int result, const char *command, struct error *error)
{
	if (result == OPTIONS_ANSWERED)
		return command_exit_status(0, error);
	error_hint(error, "see: %s --help", command);
	error_print(error);
	return EXIT_USAGE;
}

int command_exit_status(int result, struct error *error)
{
	if (!result && (fflush(stdout) || ferror(stdout)))
		result = error_set_errno(error, errno, "cannot write to standard output");
	if (result)
		error_print(error);
	return result ? EXIT_FAILURE : EXIT_SUCCESS;
}
