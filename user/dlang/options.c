#include "dlang/options.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"

#define KIB 1024LL
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)
#define NEWEST_VERSION 2
#define MAX_MISSPELLING 2

struct option_entry {
	const char *names;
	const struct value_kind *kind; /* NULL takes any value */
	size_t offset;
	enum d_option_time latest;
	int64_t min, max;
};

struct value_kind {
	bool (*parse)(const struct option_entry *entry, const char *text, void *field);
	const char *values;
};

struct unit {
	const char *names;
	int64_t scale;
};

/* A number and then one of the units, in any case. */
static const struct unit *parse_with_unit(const char *text, const struct unit *units,
					  int64_t *number)
{
	char *end, suffix[8] = "";

	if (!text || !isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*number = strtoll(text, &end, text[0] == '0' && tolower(text[1]) == 'x' ? 16 : 10);
	end += strspn(end, " \t");
	if (errno || strlen(end) >= sizeof(suffix))
		return NULL;
	for (size_t i = 0; end[i]; i++)
		suffix[i] = (char)tolower((unsigned char)end[i]);
	for (; units->names; units++)
		if (matches_any(*suffix ? suffix : "-", units->names))
			return __builtin_mul_overflow(*number, units->scale ?: 1, number) ? NULL
											  : units;
	return NULL;
}

bool d_parse_interval(const char *text, int64_t *nanoseconds)
{
	static const struct unit units[] = {
		{ "- hz" },
		{ "ns nsec", 1 },
		{ "us usec", 1000 },
		{ "ms msec", NS_PER_MS },
		{ "s sec", NS_PER_SECOND },
		{ "m min", 60 * NS_PER_SECOND },
		{ "h hour", 3600 * NS_PER_SECOND },
		{ "d day", 86400 * NS_PER_SECOND },
		{},
	};
	const struct unit *unit = parse_with_unit(text, units, nanoseconds);

	if (unit && !unit->scale && *nanoseconds)
		*nanoseconds = (int64_t)NS_PER_SECOND / *nanoseconds ?: 1;
	return unit && *nanoseconds;
}

static bool parse_rate(const struct option_entry *entry, const char *text, void *field)
{
	return d_parse_interval(text, field);
}

static bool parse_size(const struct option_entry *entry, const char *text, void *field)
{
	static const struct unit units[] = {
		{ "-", 1 }, { "k kb kib", KIB }, { "m mb mib", MIB }, { "g gb gib", GIB }, {},
	};
	int64_t *size = field;

	return parse_with_unit(text, units, size) && *size >= entry->min && *size <= entry->max;
}

static bool parse_flag(const struct option_entry *entry, const char *text, void *field)
{
	static const char *const words[] = { "no",	"false", "disable", "disabled", "off",
					     "unset",	"0",	 "yes",	    "true",	"enable",
					     "enabled", "on",	 "set",	    "1" };

	array_for_each(word, words) {
		if (!text || strcasecmp(text, *word) == 0) {
			*(bool *)field = !text || word >= words + ARRAY_SIZE(words) / 2;
			return true;
		}
	}
	*(bool *)field = text[strspn(text, "0")];
	return *text && !text[strspn(text, "0123456789")];
}

static bool parse_policy(const struct option_entry *entry, const char *text, void *field)
{
	*(bool *)field = streq(text, "ring");
	return matches_any(text, "ring switch");
}

static bool parse_stdc(const struct option_entry *entry, const char *text, void *field)
{
	if (!matches_any(text, "[acst]"))
		return false;
	*(char *)field = *text;
	return true;
}

static bool parse_version(const struct option_entry *entry, const char *text, void *field)
{
	return matches_any(text, "[0-9]*.[0-9]*") && strtol(text, NULL, 10) <= NEWEST_VERSION;
}

static const struct value_kind flag_kind = { parse_flag, "yes, no, or no value" };
static const struct value_kind size_kind = { parse_size, "a whole number" };
static const struct value_kind rate_kind = { parse_rate, "a rate or a time, as in 10hz or 100ms" };
static const struct value_kind policy_kind = { parse_policy, "switch or ring" };
static const struct value_kind stdc_kind = { parse_stdc, "a, c, s or t" };
static const struct value_kind version_kind = { parse_version, "a version of D below 3.0" };

#define AT(member) offsetof(struct d_options, member)
#define FLAG(member, latest) #member, &flag_kind, AT(member), latest
#define SIZE(member, latest, min, max) #member, &size_kind, AT(member), latest, min, max

static const struct option_entry entries[] = {
	{ FLAG(quiet, D_WHILE_TRACING) },
	{ FLAG(flowindent, D_WHILE_TRACING) },
	{ FLAG(rawbytes, D_WHILE_TRACING) },
	{ FLAG(rawstrings, D_WHILE_TRACING) },
	{ FLAG(aggsortkey, D_WHILE_TRACING) },
	{ FLAG(aggsortrev, D_WHILE_TRACING) },
	{ FLAG(aggpack, D_WHILE_TRACING) },
	{ FLAG(agghist, D_WHILE_TRACING) },
	{ FLAG(aggzoom, D_WHILE_TRACING) },
	{ FLAG(noresolve, D_IN_SCRIPT) },
	{ FLAG(destructive, D_IN_SCRIPT) },
	{ FLAG(argref, D_IN_SCRIPT) },
	{ FLAG(defaultargs, D_IN_SCRIPT) },
	{ FLAG(errtags, D_IN_SCRIPT) },
	{ FLAG(zdefs, D_IN_SCRIPT) },
	{ FLAG(empty, D_IN_SCRIPT) },
	{ FLAG(cpp, D_ON_COMMAND_LINE) },
	{ SIZE(aggsortkeypos, D_WHILE_TRACING, 0, 255) },
	{ SIZE(aggsortpos, D_WHILE_TRACING, 0, 65535) },
	{ SIZE(stackindent, D_WHILE_TRACING, 0, 1000) },
	{ SIZE(printsize, D_WHILE_TRACING, 1, 32 * KIB) },
	{ SIZE(cpu, D_IN_SCRIPT, 0, 65535) },
	{ SIZE(nspec, D_IN_SCRIPT, 0, 4096) },
	{ SIZE(stackframes, D_IN_SCRIPT, 1, 100000) },
	{ SIZE(ustackframes, D_IN_SCRIPT, 1, 100000) },
	{ SIZE(maxframes, D_IN_SCRIPT, 1, 100000) },
	{ SIZE(bufsize, D_IN_SCRIPT, 0, GIB) },
	{ SIZE(aggsize, D_IN_SCRIPT, 0, GIB) },
	{ SIZE(dynvarsize, D_IN_SCRIPT, 0, 2 * GIB) },
	{ SIZE(specsize, D_IN_SCRIPT, 0, GIB) },
	{ SIZE(strsize, D_IN_SCRIPT, 2, 32 * KIB) },
	{ SIZE(scratchsize, D_IN_SCRIPT, 1, MIB) },
	{ SIZE(ustacksize, D_IN_SCRIPT, 4 * KIB, MIB) },
	{ "jstackframes", &size_kind, AT(ustackframes), D_IN_SCRIPT, 1, 100000 },
	{ "switchrate", &rate_kind, AT(switchrate), D_WHILE_TRACING },
	{ "bufpolicy", &policy_kind, AT(ring), D_IN_SCRIPT },
	{ "stdc", &stdc_kind, AT(stdc), D_ON_COMMAND_LINE },

	/* These tune parts of DTrace that have no counterpart here. */
	{ "aggrate statusrate cleanrate", &rate_kind, AT(ignored), D_WHILE_TRACING },
	{ "jstackstrsize bpflogsize pcapsize", &size_kind, AT(ignored), D_IN_SCRIPT, 0, GIB },
	{ "iregs tregs", &size_kind, AT(ignored), D_IN_SCRIPT, 1, 8 },
	{ "version", &version_kind, AT(ignored), D_IN_SCRIPT },
	{ "bufresize quietresize lockmem evaltime droptags lazyload nolibs late", NULL, AT(ignored),
	  D_IN_SCRIPT },
	{ "ldpath modpath libdir syslibdir ctfpath procfspath", NULL, AT(ignored),
	  D_ON_COMMAND_LINE },
};

struct d_options d_default_options(void)
{
	return (struct d_options){
		.cpu = -1,
		.stackindent = 14,
		.nspec = 16,
		.stackframes = 64,
		.ustackframes = 100,
		.maxframes = 100000,
		.bufsize = -1,
		.aggsize = -1,
		.dynvarsize = -1,
		.strsize = 256,
		.scratchsize = 8 * KIB,
		.specsize = 4 * MIB,
		.printsize = 4 * KIB,
		.ustacksize = 64 * KIB,
		.switchrate = 20 * NS_PER_MS,
	};
}

/* Takes the spaces off both ends, and then a pair of quotes. */
static char *trim(char *text)
{
	size_t length;

	while (isspace((unsigned char)*text))
		text++;
	for (length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
		length--;
	if (length > 1 && strchr("\"'", *text) && text[length - 1] == *text) {
		text++;
		length -= 2;
	}
	text[length] = '\0';
	return text;
}

/* Cuts a setting up in place, in lower case. Returns its name. *value may be NULL. */
static const char *split(char *setting, const char **value)
{
	char *rest = setting;

	for (char *at = setting; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	strsep(&rest, "=");
	*value = rest ? trim(rest) : NULL;
	return trim(setting);
}

bool d_option_has_more(const char *setting)
{
	AUTO_FREE char *copy = must_strdup(setting);
	const char *value, *name = split(copy, &value), *space = value ? strchr(value, ' ') : NULL;

	/* A unit can stand apart from its number. */
	return strchr(name, ' ') ||
	       (space && (!isdigit((unsigned char)space[-(space > value)]) ||
			  !isalpha((unsigned char)space[1]) || strchr(space + 1, ' ')));
}

static const struct option_entry *find(const char *name)
{
	array_for_each(entry, entries)
		if (matches_any(name, entry->names))
			return entry;
	return NULL;
}

static int refuse_name(const char *name, struct error *error)
{
	error_set(error, EINVAL, "Invalid option name");
	array_for_each(entry, entries) {
		if (strlen(name) <= strlen(entry->names) + MAX_MISSPELLING &&
		    edit_distance(entry->names, name) <= MAX_MISSPELLING) {
			error_hint(error, "did you mean %s?", entry->names);
			return -EINVAL;
		}
	}
	error_hint(error, "faulttrace has no such option, so leave it out");
	return -EINVAL;
}

static void put_bound(struct strbuf *out, const char *before, int64_t bound)
{
	const char *unit = " kmg";

	for (; bound && bound % KIB == 0 && unit[1]; unit++)
		bound /= KIB;
	strbuf_printf(out, "%s%lld%.*s", before, (long long)bound, *unit != ' ', unit);
}

static int refuse_value(const struct option_entry *entry, struct error *error)
{
	AUTO_STRBUF wanted = {};

	strbuf_puts(&wanted, entry->kind->values);
	if (entry->max) {
		put_bound(&wanted, " from ", entry->min);
		put_bound(&wanted, " to ", entry->max);
	}
	error_set(error, EINVAL, "Invalid value for specified option");
	error_hint(error, "give %s", strbuf_string(&wanted));
	return -EINVAL;
}

int d_option_apply(struct d_options *options, const char *setting, enum d_option_time time,
		   struct error *error)
{
	AUTO_FREE char *copy = must_strdup(setting);
	const char *value, *name = split(copy, &value);
	const struct option_entry *entry = find(name);
	struct d_options changed = *options;

	if (!entry)
		return refuse_name(name, error);
	if (time > entry->latest) {
		error_set(error, EINVAL,
			  time == D_IN_SCRIPT ? "Option cannot be used from within a D program"
					      : "Operation illegal when tracing is active");
		error_hint(error, "set it with -x");
		return -EINVAL;
	}
	if (entry->kind && !entry->kind->parse(entry, value, (char *)&changed + entry->offset))
		return refuse_value(entry, error);
	*options = changed;
	return 0;
}
