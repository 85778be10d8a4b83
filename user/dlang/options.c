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

struct option_entry {
	const char *names;
	bool (*parse)(const struct option_entry *entry, const char *text, void *field);
	size_t offset;
	enum d_option_time latest;
	int64_t min, max;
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
	end += strspn(end, " ");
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
		*nanoseconds = (int64_t)NS_PER_SECOND / *nanoseconds;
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
	return false;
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

static bool parse_anything(const struct option_entry *entry, const char *text, void *field)
{
	return true;
}

#define AT(member) offsetof(struct d_options, member)
#define FLAG(member, latest) #member, parse_flag, AT(member), latest
#define SIZE(member, latest, min, max) #member, parse_size, AT(member), latest, min, max

static const struct option_entry entries[] = {
	{ FLAG(quiet, D_WHILE_TRACING) },
	{ FLAG(flowindent, D_WHILE_TRACING) },
	{ FLAG(rawbytes, D_WHILE_TRACING) },
	{ FLAG(rawstrings, D_WHILE_TRACING) },
	{ FLAG(aggsortkey, D_WHILE_TRACING) },
	{ FLAG(aggsortrev, D_WHILE_TRACING) },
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
	{ "jstackframes", parse_size, AT(ustackframes), D_IN_SCRIPT, 1, 100000 },
	{ "switchrate", parse_rate, AT(switchrate), D_WHILE_TRACING },
	{ "bufpolicy", parse_policy, AT(ring), D_IN_SCRIPT },
	{ "stdc", parse_stdc, AT(stdc), D_ON_COMMAND_LINE },

	/* These tune parts of DTrace that have no counterpart here. */
	{ "aggrate statusrate cleanrate", parse_rate, AT(ignored), D_WHILE_TRACING },
	{ "jstackstrsize bpflogsize pcapsize", parse_size, AT(ignored), D_IN_SCRIPT, 0, GIB },
	{ "iregs tregs", parse_size, AT(ignored), D_IN_SCRIPT, 1, 8 },
	{ "version", parse_version, AT(ignored), D_IN_SCRIPT },
	{ "bufresize quietresize lockmem evaltime droptags lazyload nolibs late", parse_anything,
	  AT(ignored), D_IN_SCRIPT },
	{ "ldpath modpath libdir syslibdir ctfpath procfspath", parse_anything, AT(ignored),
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

const char *d_option_set(struct d_options *options, const char *name, const char *value,
			 enum d_option_time time)
{
	struct d_options changed = *options;

	array_for_each(entry, entries) {
		if (!matches_any(name, entry->names))
			continue;
		if (time > entry->latest)
			return time == D_IN_SCRIPT ? "Option cannot be used from within a D program"
						   : "Operation illegal when tracing is active";
		if (!entry->parse(entry, value, (char *)&changed + entry->offset))
			return "Invalid value for specified option";
		*options = changed;
		return NULL;
	}
	return "Invalid option name";
}
