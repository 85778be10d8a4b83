/* faulttrace -s FILE and its kind, with the flags of dtrace(1). */
#include <errno.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/target_arguments.h"
#include "drun/probes.h"
#include "drun/run.h"

#define SELECTING_LETTERS "snPmfilV"
#define LETTERS_WITH_VALUES "snPmficpDUIxbouXL63"
#define LETTERS "-:s:n:P:m:f:i:lc:p:qZwFevVCD:U:I:x:b:o:u:X:L:S6:3:"
#define MAX_SHEBANG_SIZE 256

static const char usage[] =
	"Usage: faulttrace -s FILE | -n CLAUSES | -l [OPTION]... [ARG]...\n"
	"Runs a D script, as dtrace(1) does. Each ARG is a macro argument: $1, $2 and so on.\n"
	"\n"
	"Scripts (each can be repeated):\n"
	"  -s FILE           a script; - is standard input\n"
	"  -n CLAUSES        [[[PROVIDER:]MODULE:]FUNCTION:]NAME [[/PREDICATE/] {ACTIONS}]\n"
	"  -f, -m, -P, -i    the same, by function, module, provider or probe id\n"
	"  -l                list the probes that match, and run nothing\n"
	"  -e                compile, and run nothing\n"
	"  -v                list the probes first, with their arguments' types\n"
	"  -Z                allow a description that matches nothing yet\n"
	"  -w                allow raise(), stop(), system() and freopen()\n"
	"  -C                run the C preprocessor, with -D NAME[=VALUE], -U NAME and -I DIR\n"
	"  -L DIR            first compile the .d files in DIR\n"
	"  -S                list the BPF instructions on standard error\n"
	"  -64               accepted, since the data model is always that\n"
	"  -x NAME[=VALUE]   set an option; -b SIZE is bufsize\n"
	"\n"
	"Processes:\n"
	"  -p PID            $target; tracing ends when it does\n"
	"  -c 'CMD ARG...'   the same for a command, split on white space; -u USER runs it\n"
	"  --cgroup DIR      confine the probes to a cgroup, and start the command in it\n"
	"  --prearm FILE     arm FILE in every process, so that new ones miss nothing\n"
	"  --debug-dir DIR   look for debug info here too\n"
	"\n"
	"Output:\n"
	"  -q                only what the script prints\n"
	"  -F                indent calls and returns\n"
	"  -o FILE           append to FILE\n"
	"  --json            write JSON Lines\n"
	"\n"
	"  --help, --version (-V)\n";

enum {
	OPTION_PREARM = OPTION_AFTER_TARGET,
	OPTION_OPERAND = 1,
};

static const struct option long_options[] = {
	COMMON_OPTIONS,
	{ "cgroup", required_argument, NULL, OPTION_CGROUP },
	{ "prearm", required_argument, NULL, OPTION_PREARM },
	{ "file", required_argument, NULL, OPTION_PREARM },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ "json", no_argument, NULL, OPTION_JSON },
	{},
};

struct arguments {
	struct d_run_options run;
	struct target_arguments target;
	struct arena arena;
	VEC(char *) words;
	bool bad_option_value; /* an error in the script's terms, and not in the command line's */
};

static void arguments_deinit(struct arguments *a)
{
	target_arguments_deinit(&a->target);
	vec_free(&a->run.sources);
	vec_free(&a->run.macros);
	vec_free(&a->run.preprocessor);
	vec_free(&a->run.prearm);
	vec_free(&a->run.libraries);
	vec_free(&a->run.debug_directories);
	vec_free(&a->words);
	arena_deinit(&a->arena);
}

/* The kernel gives all that follows the program on a #! line as one argument, with any CR. */
static bool is_from_shebang(int argc, char **argv)
{
	AUTO_CLOSE int fd = argc > 2 && argv[1][0] == '-' && strpbrk(argv[1], " \t\r")
				    ? file_open_regular(argv[2])
				    : -1;
	char line[MAX_SHEBANG_SIZE + 1] = "";

	return fd >= 0 && read(fd, line, MAX_SHEBANG_SIZE) > 0 && starts_with(line, "#!") &&
	       strstr(line, argv[1]);
}

bool d_command_is_meant(int argc, char **argv)
{
	bool lists = false, of_one = false;

	if (is_from_shebang(argc, argv))
		return true;
	for (int i = 1; i < argc; i++) {
		const char *letter = argv[i] + 1;

		if (streq(argv[i], "--"))
			return false;
		of_one |= matches_any(argv[i], "--file --file=* --probe --probe=* --all");
		for (; argv[i][0] == '-' && argv[i][1] != '-' && *letter; letter++) {
			if (*letter != 'l' && strchr(SELECTING_LETTERS, *letter))
				return true;
			lists |= *letter == 'l';
			of_one |= *letter == 'p';
			if (strchr(LETTERS_WITH_VALUES, *letter)) {
				i += !letter[1];
				break;
			}
		}
	}
	return lists && !of_one;
}

static int set_option(struct arguments *a, const char *setting, struct error *error)
{
	static const char *const of_preprocessor[][2] = { { "define=", "-D" },
							  { "undef=", "-U" },
							  { "incdir=", "-I" } };
	const char *value = strchrnul(setting, '=') + 1;
	struct error problem;

	array_for_each(option, of_preprocessor) {
		if (starts_with(setting, (*option)[0])) {
			vec_push(&a->run.preprocessor,
				 arena_printf(&a->arena, "%s%s", (*option)[1], value));
			return 0;
		}
	}
	if (starts_with(setting, "cpppath=")) {
		a->run.preprocessor.items[0] = value;
		return 0;
	}
	if (!d_option_apply(&a->run.options, setting, D_ON_COMMAND_LINE, &problem))
		return 0;
	a->bad_option_value = true;
	error_set(error, EINVAL, "failed to set -x %s: %s", setting, problem.message);
	memcpy(error->hints, problem.hints, sizeof(error->hints));
	return -EINVAL;
}

static int add_by_id(struct arguments *a, struct error *error)
{
	char *rest;
	unsigned long id = strtoul(optarg, &rest, 10);
	AUTO_FREE char *name = d_probe_name_by_id(id);

	if (!name) {
		error_set(error, ENOENT, "no probe has the id %.*s", (int)strcspn(optarg, " /{"),
			  optarg);
		error_hint(
			error,
			"only the dtrace, syscall, proc, sched and io probes keep theirs; use -n");
		a->bad_option_value = true;
		return -ENOENT;
	}
	vec_push(&a->run.sources, { NULL, arena_printf(&a->arena, "%s %s", name, rest), D_NAME });
	return 0;
}

/* -ENOENT if it is not one of those that stand for an option. */
static int take_shorthand(struct arguments *a, int option, struct error *error)
{
	static const struct {
		int letter;
		const char *name;
	} shorthands[] = {
		{ 'q', "quiet" }, { 'Z', "zdefs" },   { 'w', "destructive" }, { 'F', "flowindent" },
		{ 'C', "cpp" },	  { 'b', "bufsize" }, { 'X', "stdc" },	      { 'D', "define" },
		{ 'U', "undef" }, { 'I', "incdir" },
	};

	array_for_each(shorthand, shorthands)
		if (shorthand->letter == option)
			return set_option(
				a,
				strchr(LETTERS_WITH_VALUES, option)
					? arena_printf(&a->arena, "%s=%s", shorthand->name, optarg)
					: shorthand->name,
				error);
	return -ENOENT;
}

static int take_option(struct arguments *a, int option, char **argv, struct error *error)
{
	static const char by_field[] = "Pmfn";
	struct d_run_options *run = &a->run;
	int result;

	switch (option) {
	case OPTION_OPERAND:
		vec_push(&run->macros, optarg);
		return 0;
	case 's':
		vec_push(&run->sources, { optarg, NULL, D_NAME });
		return 0;
	case 'P':
	case 'm':
	case 'f':
	case 'n':
		vec_push(&run->sources, { NULL, optarg, strchr(by_field, option) - by_field });
		return 0;
	case 'i':
		return add_by_id(a, error);
	case 'L':
		vec_push(&run->libraries, optarg);
		return 0;
	case 'S':
		run->disassemble = true;
		return 0;
	case '6':
	case '3':
		return option == '6' && streq(optarg, "4")
			       ? 0
			       : error_set(
					 error, EINVAL,
					 "-%c%s is not supported: scripts are compiled as with -64",
					 option, optarg);
	case 'x':
		return set_option(a, optarg, error);
	case 'l':
	case 'e':
	case 'v':
		*(option == 'l'	  ? &run->list
		  : option == 'e' ? &run->compile_only
				  : &run->verbose) = true;
		return 0;
	case 'o':
		run->output_path = optarg;
		return 0;
	case OPTION_JSON:
		run->options.json = true;
		return 0;
	case OPTION_PREARM:
		vec_push(&run->prearm, optarg);
		return 0;
	case OPTION_DEBUG_DIR:
		return options_debug_directory(optarg, &run->debug_directories, error);
	default:
		/* Wrappers pass '-p 123' as one argument. */
		if (option == 'p')
			optarg += strspn(optarg, " ");
		result = take_shorthand(a, option, error);
		result = result == -ENOENT ? target_arguments_take(&a->target, option, error)
					   : result;
		if (result != -ENOENT)
			return result;
		return options_fallback(option == 'V' ? OPTION_VERSION : option, argv, long_options,
					usage, error);
	}
}

static void list_words(struct arguments *a, int argc, char **argv)
{
	bool splits = is_from_shebang(argc, argv);

	for (int i = 0; i < argc; i++) {
		char *rest = i == 1 && splits ? arena_strdup(&a->arena, argv[i]) : NULL;

		if (!rest)
			vec_push(&a->words, argv[i]);
		for (char *word; rest && (word = strtok_r(rest, " \t\r", &rest));)
			vec_push(&a->words, word);
	}
	vec_push(&a->words, NULL);
}

static int parse(struct arguments *a, int argc, char **argv, struct error *error)
{
	struct d_run_options *run = &a->run;
	int result = 0, option;

	vec_push(&run->macros, argv[0]);
	vec_push(&run->preprocessor, "cpp");
	list_words(a, argc, argv);
	argc = (int)a->words.count - 1;
	argv = a->words.items;
	while (!result && (option = getopt_long(argc, argv, LETTERS, long_options, NULL)) != -1)
		result = take_option(a, option, argv, error);
	while (!result && optind < argc)
		vec_push(&run->macros, argv[optind++]);
	if (result)
		return result;
	if (!run->sources.count && run->list)
		vec_push(&run->sources, { NULL, ":::", D_NAME });
	if (!run->sources.count)
		return error_set(error, EINVAL, "no script: give -s FILE or -n CLAUSES");
	if (a->target.commands > 1 || run->target.cgroups.count > 1)
		return error_set(error, EINVAL, "a script can have one -c and one --cgroup");
	if (run->target.command.user && !a->target.commands)
		return error_set(error, EINVAL, "-u applies only to the command of -c");
	return 0;
}

int d_command(int argc, char **argv)
{
	CLEANUP(arguments_deinit)
	struct arguments a = { .run.options = d_default_options(), .target = { &a.run.target } };
	struct error error;
	int status = 0, result = parse(&a, argc, argv, &error);

	if (result && !a.bad_option_value)
		return options_exit_status(result, is_run_as_dtrace() ? "dtrace" : "faulttrace -s",
					   &error);
	if (a.run.options.json && !a.run.output_path)
		a.run.target.command.stdout_fd = STDERR_FILENO;
	result = result ?: d_run(&a.run, &status, &error);
	return command_exit_status(result, &error) ?: status;
}
