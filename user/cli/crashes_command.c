/* faulttrace crashes: its options. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/crashes_answers.h"
#include "cli/crashes_upkeep.h"
#include "cli/options.h"
#include "fleet/fleet_source.h"
#include "model/dates.h"
#include "store/directory.h"
#include "store/folder_source.h"
#include "store/store.h"
#include "store/store_source.h"

#define HEX "0123456789abcdefABCDEF"
#define DEFAULT_LIMIT 50
#define MAX_TYPO_DISTANCE 3

static const char usage[] =
	"Usage: faulttrace crashes top [SOURCE] [FILTER]...   a group for each bug, the most "
	"frequent first\n"
	"       faulttrace crashes list [SOURCE] [FILTER]...  each crash, the newest first\n"
	"       faulttrace crashes show ID [SOURCE]           its report\n"
	"       faulttrace crashes export ID [SOURCE] -o CORE a small core, for: gdb PROGRAM CORE\n"
	"       faulttrace crashes init --fleet URL...        create the fleet's table\n"
	"       faulttrace crashes expire --fleet URL...      drop its months before --until\n"
	"\n"
	"ID is the start of an id, or of a signature for its newest sample, or a file from "
	"--save.\n"
	"\n"
	"Source (by default the store in " STORE_DEFAULT_PATH "):\n"
	"  --store DIR              a store of faulttraced's, or a folder from --save\n"
	"  DIR                      the same, for top and list\n"
	"  --fleet URL              ClickHouse's HTTP interface; to init or expire, each server\n"
	"  --credentials-file FILE  holds USER:PASSWORD\n"
	"  --ca-file FILE           the authority to trust for HTTPS\n"
	"  --database NAME          (default " FLEET_DEFAULT_DATABASE ")\n"
	"  --cluster NAME           for init: shard the table over this cluster\n"
	"  --dry-run                for expire: only say what would be dropped\n"
	"\n"
	"Filters:\n"
	"  --since TIME, --until TIME   2h, '3 days ago', yesterday, 2026-03-01, RFC 3339, "
	"@SECONDS\n"
	"  --exe PATH|NAME  --unit UNIT  --host HOST  --kind KIND  --pod UID\n"
	"  --signature PREFIX  --container PREFIX\n"
	"  --new                    only signatures that were first seen after --since\n"
	"  --not-kind KIND          leave out this kind (repeatable)\n"
	"  --label KEY=VALUE        such as k8s.namespace.name=shop (repeatable)\n"
	"\n"
	"Output:\n"
	"  --json                   write JSON Lines\n"
	"  --html                   write a page of groups, trends and reports\n"
	"  -o FILE                  write to FILE\n"
	"  --limit N                at most N, or 0 for all (default 50; all with --json)\n"
	"  --verbose                fold and shorten nothing\n"
	"  --debug-dir DIR          for show: look for debug info here too (repeatable)\n"
	"  --help, --version\n";

enum {
	OPTION_STORE = OPTION_OWN,
	OPTION_FLEET,
	OPTION_CREDENTIALS_FILE,
	OPTION_CA_FILE,
	OPTION_DATABASE,
	OPTION_CLUSTER,
	OPTION_HTML,
	OPTION_DRY_RUN,
	OPTION_LIMIT,
	OPTION_SINCE, /* the filters, from here on */
	OPTION_UNTIL,
	OPTION_EXE,
	OPTION_UNIT,
	OPTION_HOST,
	OPTION_KIND,
	OPTION_SIGNATURE,
	OPTION_CONTAINER,
	OPTION_POD,
	OPTION_NEW,
	OPTION_NOT_KIND,
	OPTION_LABEL,
	OPTION_END,
};

static const struct option long_options[] = {
	COMMON_OPTIONS,
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "html", no_argument, NULL, OPTION_HTML },
	{ "verbose", no_argument, NULL, OPTION_VERBOSE },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ "store", required_argument, NULL, OPTION_STORE },
	{ "fleet", required_argument, NULL, OPTION_FLEET },
	{ "credentials-file", required_argument, NULL, OPTION_CREDENTIALS_FILE },
	{ "ca-file", required_argument, NULL, OPTION_CA_FILE },
	{ "database", required_argument, NULL, OPTION_DATABASE },
	{ "cluster", required_argument, NULL, OPTION_CLUSTER },
	{ "limit", required_argument, NULL, OPTION_LIMIT },
	{ "since", required_argument, NULL, OPTION_SINCE },
	{ "until", required_argument, NULL, OPTION_UNTIL },
	{ "exe", required_argument, NULL, OPTION_EXE },
	{ "unit", required_argument, NULL, OPTION_UNIT },
	{ "host", required_argument, NULL, OPTION_HOST },
	{ "kind", required_argument, NULL, OPTION_KIND },
	{ "signature", required_argument, NULL, OPTION_SIGNATURE },
	{ "container", required_argument, NULL, OPTION_CONTAINER },
	{ "pod", required_argument, NULL, OPTION_POD },
	{ "new", no_argument, NULL, OPTION_NEW },
	{ "not-kind", required_argument, NULL, OPTION_NOT_KIND },
	{ "label", required_argument, NULL, OPTION_LABEL },
	{ "dry-run", no_argument, NULL, OPTION_DRY_RUN },
	{},
};

static const struct verb {
	const char *name;
	bool names_a_crash;
	int (*answer)(struct question *question, struct error *error);
	int (*upkeep)(const struct upkeep *upkeep, struct error *error);
} verbs[] = {
	{ "list", false, answer_list },	   { "top", false, answer_top },
	{ "show", true, answer_show },	   { "export", true, answer_export },
	{ "init", .upkeep = upkeep_init }, { "expire", .upkeep = upkeep_expire },
};

struct arguments {
	const struct verb *verb;
	struct question question;
	const char *values[OPTION_END - OPTION_OWN]; /* of the options that take one, once */
	string_vec urls, not_kinds;
	VEC(struct crash_label) labels;
	size_t filters; /* how many were given */
	bool only_new, dry_run;
	bool bare_directory; /* the store was given with no --store */
	struct arena arena;
};

#define VALUE(a, name) ((a)->values[OPTION_##name - OPTION_OWN])

static void arguments_deinit(struct arguments *a)
{
	if (a->question.source)
		a->question.source->close(a->question.source);
	debug_search_deinit(&a->question.search);
	strbuf_deinit(&a->question.scope);
	vec_free(&a->urls);
	vec_free(&a->not_kinds);
	vec_free(&a->labels);
	arena_deinit(&a->arena);
}

static const char *lower_case(const char *text, struct arena *arena)
{
	char *copy = arena_strdup(arena, text);

	for (char *at = copy; at && *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return copy;
}

static int take_label(struct arguments *a, const char *text, struct error *error)
{
	const char *equals = strchr(text, '=');

	if (!equals || equals == text || !equals[1]) {
		error_set(error, EINVAL, "--label needs KEY=VALUE, not '%s'", text);
		error_hint(error,
			   "such as k8s.namespace.name=shop; list --json has each crash's labels");
		return -EINVAL;
	}
	vec_push(&a->labels,
		 { .key = arena_copy(&a->arena, text, equals - text), .value = equals + 1 });
	return 0;
}

static int take_value(struct arguments *a, const struct option *option, struct error *error)
{
	const char **value = &a->values[option->val - OPTION_OWN];

	if (*value)
		return error_set(error, EINVAL, "--%s can be given only once", option->name);
	if (!optarg[0])
		return error_set(error, EINVAL, "--%s needs a value", option->name);
	*value = optarg;
	return 0;
}

static int take_filter(struct arguments *a, const struct option *option, struct error *error)
{
	strbuf_printf(&a->question.scope, "%s--%s%s%s", a->filters++ ? " " : "", option->name,
		      option->has_arg ? " " : "", option->has_arg ? optarg : "");
	if (option->val == OPTION_LABEL)
		return take_label(a, optarg, error);
	if (option->val == OPTION_NEW)
		a->only_new = true;
	else if (option->val == OPTION_NOT_KIND)
		vec_push(&a->not_kinds, lower_case(optarg, &a->arena));
	else
		return take_value(a, option, error);
	return 0;
}

static int take_options(struct arguments *a, int argc, char **argv, struct error *error)
{
	struct question *q = &a->question;
	int option, index = 0, result = 0;

	while (!result && (option = getopt_long(argc, argv, ":o:h", long_options, &index)) != -1) {
		if (option == 'o')
			q->output.path = optarg;
		else if (option == OPTION_JSON)
			q->output.json = true;
		else if (option == OPTION_HTML)
			q->html = true;
		else if (option == OPTION_VERBOSE)
			q->output.verbose = true;
		else if (option == OPTION_DEBUG_DIR)
			result = options_debug_directory(optarg, &q->search.directories, error);
		else if (option == OPTION_FLEET)
			vec_push(&a->urls, optarg);
		else if (option == OPTION_DRY_RUN)
			a->dry_run = true;
		else if (option >= OPTION_SINCE)
			result = take_filter(a, &long_options[index], error);
		else if (option >= OPTION_OWN)
			result = take_value(a, &long_options[index], error);
		else
			result = options_fallback(option, argv, long_options, usage, error);
	}
	return result;
}

static int take_time(const char *flag, const char *text, uint64_t *time, struct error *error)
{
	if (!text || date_parse(text, clock_ns(CLOCK_REALTIME), time))
		return 0;
	error_set(error, EINVAL, "%s needs a time, not '%s'", flag, text);
	error_hint(error, "such as 2h, '3 days ago', yesterday, 2026-03-01, '2026-03-01 14:00', "
			  "2026-03-01T14:00:00Z or @1772373600");
	return -EINVAL;
}

static int check_kind(const char *flag, const char *text, struct error *error)
{
	const char *nearest = NULL;

	if (!text || cause_kind_parse(text) != CAUSE_KINDS)
		return 0;
	for (enum cause_kind kind = 0; kind < CAUSE_KINDS && !nearest; kind++)
		if (strstr(cause_kind_name(kind), text) ||
		    edit_distance(text, cause_kind_name(kind)) <= MAX_TYPO_DISTANCE)
			nearest = cause_kind_name(kind);
	error_set(error, EINVAL, "%s needs a kind of cause, not '%s'", flag, text);
	error_hint(error, nearest ? "did you mean %s?" : "such as %s",
		   nearest ?: "null-dereference");
	return -EINVAL;
}

/* Crashes have the path of the file itself, while a user knows a link to it, such as python3. */
static const char *resolve_program(const char *name, struct arena *arena)
{
	char *rest = arena_printf(arena, "%s:/usr/local/sbin:/usr/sbin:/sbin",
				  getenv("PATH") ?: "/usr/bin");
	char real[PATH_MAX];

	if (strchr(name, '/'))
		return arena_strdup(arena, realpath(name, real));
	for (const char *directory; (directory = strsep(&rest, ":"));)
		if (realpath(arena_printf(arena, "%s/%s", directory, name), real))
			return arena_strdup(arena, real);
	return NULL;
}

static int make_filter(struct arguments *a, struct error *error)
{
	const char *signature = lower_case(VALUE(a, SIGNATURE), &a->arena);
	struct crash_filter *filter = &a->question.filter;
	int result;

	*filter = (struct crash_filter){ .exe = VALUE(a, EXE),
					 .unit = VALUE(a, UNIT),
					 .host = VALUE(a, HOST),
					 .kind = lower_case(VALUE(a, KIND), &a->arena),
					 .pod = VALUE(a, POD),
					 .signature = signature,
					 .container = VALUE(a, CONTAINER),
					 .not_kinds = a->not_kinds.items,
					 .not_kind_count = a->not_kinds.count,
					 .labels = a->labels.items,
					 .label_count = a->labels.count,
					 .only_new = a->only_new };
	if (a->only_new && !VALUE(a, SINCE)) {
		error_set(error, EINVAL, "--new needs --since, to say what counts as new");
		error_hint(error, "give the time of the deploy, as in: --new --since 14:00");
		return -EINVAL;
	}
	if (filter->exe)
		filter->exe_target = resolve_program(filter->exe, &a->arena);
	result = take_time("--since", VALUE(a, SINCE), &filter->since, error)
			 ?: take_time("--until", VALUE(a, UNTIL), &filter->until, error);
	if (!result && VALUE(a, UNTIL) && filter->until <= filter->since)
		return error_set(error, EINVAL, "--until %s is not after --since %s",
				 VALUE(a, UNTIL), VALUE(a, SINCE) ?: "1970");
	vec_for_each(kind, &a->not_kinds)
		result = result ?: check_kind("--not-kind", *kind, error);
	return result ?: check_kind("--kind", filter->kind, error);
}

/* It cannot be undone, so it takes nothing that it would not heed. */
static int check_expiry(const struct arguments *a, struct error *error)
{
	const struct question *q = &a->question;

	if (a->verb->upkeep != upkeep_expire)
		return a->dry_run ? error_set(error, EINVAL, "--dry-run is for expire") : 0;
	if (!VALUE(a, UNTIL) || a->filters > 1 || VALUE(a, LIMIT)) {
		error_set(error, EINVAL, "expire needs --until TIME, and takes no other filter");
		error_hint(error, "it drops whole months; to keep at least 90 days: --until 90d");
		return -EINVAL;
	}
	if (q->filter.until > clock_ns(CLOCK_REALTIME))
		return error_set(error, EINVAL, "--until %s is in the future", VALUE(a, UNTIL));
	if (q->output.json || q->html || q->output.path)
		return error_set(error, EINVAL, "expire has no --json, --html or -o");
	return 0;
}

static bool names_a_file(const struct arguments *a)
{
	const char *which = a->question.which;
	const char *digits = matches_any(which, "v[0-9]-*") ? which + strlen("v1-") : which;

	return which && !VALUE(a, STORE) && !a->urls.count &&
	       (digits[strspn(digits, HEX)] || !access(which, F_OK));
}

static int check_source(struct arguments *a, struct error *error)
{
	bool upkeep = a->verb->upkeep, init = a->verb->upkeep == upkeep_init;
	int result = 0;

	if (VALUE(a, STORE) && a->urls.count)
		return error_set(error, EINVAL, "give --store or --fleet, not both");
	if (!a->urls.count &&
	    (upkeep || VALUE(a, CREDENTIALS_FILE) || VALUE(a, CA_FILE) || VALUE(a, DATABASE)))
		return error_set(error, EINVAL, "that needs --fleet URL");
	if (!upkeep && (a->urls.count > 1 || VALUE(a, CLUSTER)))
		return error_set(error, EINVAL,
				 "--cluster and several --fleet are for init and expire; any one "
				 "server of a cluster answers for all");
	if (init && a->urls.count > 1 && !VALUE(a, CLUSTER))
		return error_set(error, EINVAL, "several servers need --cluster NAME");
	vec_for_each(url, &a->urls)
		result = result ?: endpoint_check_url(*url, error);
	return result;
}

static int check_output(struct arguments *a, struct error *error)
{
	const struct question *q = &a->question;
	bool export = a->verb->answer == answer_export;

	if (q->html && q->output.json)
		return error_set(error, EINVAL, "give --json or --html, not both");
	if (export && (q->output.json || q->html))
		return error_set(error, EINVAL, "a core has no %s form; use: crashes show --%s",
				 q->html ? "HTML" : "JSON", q->html ? "html" : "json");
	if (export && !q->output.path && isatty(STDOUT_FILENO))
		return error_set(error, EINVAL, "a core is not for a terminal; give -o CORE");
	if (store_is_same_file(q->output.path, q->which))
		return error_set(error, EINVAL, "-o %s would destroy the saved crash",
				 q->output.path);
	if (VALUE(a, STORE) && q->output.path && matches_any(q->output.path, "*.crash") &&
	    !access(q->output.path, F_OK))
		return error_set(error, EINVAL, "-o %s would destroy a saved crash",
				 q->output.path);
	if (store_owns_file(VALUE(a, STORE) ?: STORE_DEFAULT_PATH, q->output.path))
		return error_set(error, EINVAL, "-o %s would destroy the store", q->output.path);
	return 0;
}

static int take_directory(struct arguments *a, char **words, struct error *error)
{
	struct stat status;

	if (words[1] || !a->verb->answer || VALUE(a, STORE) || a->urls.count)
		return error_set(error, EINVAL, "unexpected argument '%s'", words[1] ?: words[0]);
	if (stat(words[0], &status) || !S_ISDIR(status.st_mode))
		return error_set(error, EINVAL, "unexpected argument '%s': it is not a folder",
				 words[0]);
	VALUE(a, STORE) = words[0];
	a->bare_directory = true;
	a->question.which = NULL;
	return 0;
}

static int parse(struct arguments *a, int argc, char **argv, struct error *error)
{
	int result = take_options(a, argc, argv, error);
	struct question *q = &a->question;
	uint64_t limit = q->output.json ? 0 : DEFAULT_LIMIT;

	if (result)
		return result;
	array_for_each(verb, verbs)
		if (streq(argv[optind], verb->name))
			a->verb = verb;
	if (!a->verb)
		return error_set(error, EINVAL,
				 "crashes needs top, list, init, show or export, or expire");
	q->which = argv[optind + 1];
	if (a->verb->names_a_crash && (argc - optind != 2 || !q->which[0]))
		return error_set(error, EINVAL, "crashes %s needs one FILE or ID", a->verb->name);
	if (!a->verb->names_a_crash && q->which && take_directory(a, argv + optind + 1, error))
		return -EINVAL;
	if (VALUE(a, LIMIT))
		result = options_number("--limit", VALUE(a, LIMIT), 0, UINT32_MAX, &limit, error);
	q->limit = limit ?: SIZE_MAX;
	q->fleet = a->urls.count;
	result = result ?: check_source(a, error) ?: check_output(a, error);
	return result ?: make_filter(a, error) ?: check_expiry(a, error);
}

static struct endpoint server_options(const struct arguments *a)
{
	return (struct endpoint){ .url = a->urls.items[0],
				  .database = VALUE(a, DATABASE),
				  .credentials_file = VALUE(a, CREDENTIALS_FILE),
				  .ca_file = VALUE(a, CA_FILE) };
}

/* A job in which nothing crashed leaves its folder empty, and that is no mistake. */
static bool names_a_folder(const struct arguments *a)
{
	const char *directory = VALUE(a, STORE);

	return a->bare_directory ? !store_directory_inodes(directory).database
				 : directory && folder_has_saved_crashes(directory);
}

static int run(struct arguments *a, struct error *error)
{
	struct question *q = &a->question;
	size_t unreadable = 0;
	int result;

	if (a->verb->upkeep)
		return a->verb->upkeep(&(struct upkeep){ .endpoint = server_options(a),
							 .urls = &a->urls,
							 .cluster = VALUE(a, CLUSTER),
							 .until = q->filter.until,
							 .dry_run = a->dry_run },
				       error);
	if (names_a_file(a))
		return a->verb->answer(q, error);
	q->which = lower_case(q->which, &a->arena);
	if (q->fleet) {
		struct endpoint options = server_options(a);

		result = fleet_source_open(&options, &q->source, error);
	} else if (names_a_folder(a)) {
		result = folder_source_open(VALUE(a, STORE), &q->source, &unreadable, error);
	} else {
		result =
			store_source_open(VALUE(a, STORE) ?: STORE_DEFAULT_PATH, &q->source, error);
	}
	result = result ?: a->verb->answer(q, error);
	if (!result && unreadable)
		return error_set(error, EBADMSG,
				 "that leaves out %zu file%s that could not be read", unreadable,
				 plural(unreadable));
	return result;
}

int crashes_command(int argc, char **argv)
{
	CLEANUP(arguments_deinit)
	struct arguments a = { .question.output.default_fd = STDOUT_FILENO };
	struct error error;
	int result = parse(&a, argc, argv, &error);

	if (result)
		return options_exit_status(result, "faulttrace crashes", &error);
	return command_exit_status(run(&a, &error), &error);
}
