#include "model/dates.h"

#include <ctype.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/text.h"

#define LONGEST_NS 9e18 /* what a signed 64-bit number holds, as SQLite's are */
#define DIGITS "0123456789"
#define NS_PER_YEAR (NS_PER_DAY * 1461 / 4)
#define ZONE_DIRECTORY "/usr/share/zoneinfo/"

struct date_text date_text(uint64_t time, bool with_zone)
{
	time_t second = (time_t)(time / NS_PER_SECOND);
	struct date_text date = {};
	struct tm parts = {};

	localtime_r(&second, &parts);
	strftime(date.text, sizeof(date.text), with_zone ? "%F %T %Z" : "%F %T", &parts);
	return date;
}

static uint64_t take_unit(const char **at)
{
	static const struct {
		const char *names;
		uint64_t size;
	} units[] = {
		{ "ms", NS_PER_MS },
		{ "s sec secs second seconds", NS_PER_SECOND },
		{ "m min mins minute minutes", NS_PER_MINUTE },
		{ "h hr hrs hour hours", NS_PER_HOUR },
		{ "d day days", NS_PER_DAY },
		{ "w week weeks", 7 * NS_PER_DAY },
		{ "month months", NS_PER_YEAR / 12 },
		{ "y year years", NS_PER_YEAR },
	};
	char word[16] = {};

	for (size_t i = 0; isalpha((unsigned char)**at) && i + 1 < sizeof(word); i++)
		word[i] = (char)tolower((unsigned char)*(*at)++);
	if (streq(word, "m") && (*at)[-1] == 'M')
		return NS_PER_YEAR / 12;
	array_for_each(unit, units)
		if (matches_any(word, unit->names))
			return unit->size;
	return 0;
}

bool duration_parse(const char *text, uint64_t *duration)
{
	const char *at = text;
	double total = 0;

	do {
		size_t length = strspn(at, DIGITS ".");
		bool bare = at == text && !at[length];
		AUTO_FREE char *digits = must_printf("%.*s", (int)length, at);
		char *end;
		double number = strtod(digits, &end);
		uint64_t unit;

		at += length + strspn(at + length, " ");
		unit = bare ? NS_PER_SECOND : take_unit(&at);
		if (!length || *end || !unit)
			return false;
		total += number * (double)unit;
		at += strspn(at, " ");
	} while (*at);
	*duration = total < LONGEST_NS ? (uint64_t)total : (uint64_t)LONGEST_NS;
	return true;
}

static const char *take_fraction(const char *at, uint64_t *nanoseconds)
{
	*nanoseconds = 0;
	if (*at != '.')
		return at;
	for (uint64_t weight = NS_PER_SECOND / 10; isdigit((unsigned char)*++at); weight /= 10)
		*nanoseconds += (*at - '0') * weight;
	return at;
}

static bool from_seconds(time_t seconds, uint64_t fraction, uint64_t *time)
{
	double nanoseconds = (double)seconds * NS_PER_SECOND;

	*time = seconds < 0		   ? 0
		: nanoseconds < LONGEST_NS ? seconds * NS_PER_SECOND + fraction
					   : (uint64_t)LONGEST_NS;
	return true;
}

/* Reads a date, or a word for one, or nothing for today. Returns what follows, or NULL. */
static const char *take_date(const char *text, uint64_t now, struct tm *parts)
{
	static const char *const days[] = { "yesterday", "today", "tomorrow" };
	time_t second = (time_t)(now / NS_PER_SECOND);
	const char *date = strptime(text, "%a ", parts) ?: text; /* as systemctl writes it */
	struct tm checked;

	localtime_r(&second, parts);
	parts->tm_sec = parts->tm_min = parts->tm_hour = 0;
	array_for_each(day, days) {
		if (strncasecmp(text, *day, strlen(*day)) != 0)
			continue;
		parts->tm_mday += (int)(day - days) - 1;
		return text + strlen(*day);
	}
	if (strspn(date, DIGITS) != 4)
		return matches_any(text, "[0-9]:* [0-9][0-9]:*") ? text : NULL;
	date = strptime(date, "%Y-%m-%d", parts);
	checked = *parts;
	timegm(&checked);
	return checked.tm_mon == parts->tm_mon ? date : NULL; /* not 30 February */
}

/* -1 unless the name is one of the local zone's, which then also says if it is summer time. */
static int summer_time_by_name(const char *name)
{
	tzset();
	return !strcasecmp(name, tzname[0]) ? 0 : !strcasecmp(name, tzname[1]) ? 1 : -1;
}

static bool to_seconds_in_named_zone(struct tm *parts, const char *zone, time_t *seconds)
{
	AUTO_FREE char *path = must_printf(ZONE_DIRECTORY "%s", zone);
	AUTO_FREE char *local = getenv("TZ") ? must_strdup(getenv("TZ")) : NULL;
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || strchr(zone, '.'))
		return false;
	setenv("TZ", zone, true);
	parts->tm_isdst = summer_time_by_name(zone);
	*seconds = mktime(parts);
	if (local)
		setenv("TZ", local, true);
	else
		unsetenv("TZ");
	tzset();
	return true;
}

/* These are zones of their own in older databases, but Debian 13's has only places. */
static const char *offset_of_abbreviation(const char *zone)
{
	static const char *const offsets[][2] = {
		{ "WET", "+00" }, { "CET", "+01" }, { "MET", "+01" }, { "EET", "+02" },
		{ "EST", "-05" }, { "MST", "-07" }, { "HST", "-10" },
	};

	array_for_each(each, offsets)
		if (streq(zone, (*each)[0]) && summer_time_by_name(zone) < 0)
			return (*each)[1];
	return NULL;
}

static bool to_seconds(struct tm *parts, const char *zone, time_t *seconds)
{
	struct tm offset = {};
	const char *end = !strcasecmp(zone, "UTC") || !strcasecmp(zone, "Z")
				  ? ""
				  : strptime(offset_of_abbreviation(zone) ?: zone, "%z", &offset);

	if (end && !*end) {
		*seconds = timegm(parts) - offset.tm_gmtoff;
		return true;
	}
	parts->tm_isdst = summer_time_by_name(zone);
	if (*zone && parts->tm_isdst < 0)
		return to_seconds_in_named_zone(parts, zone, seconds);
	*seconds = mktime(parts);
	return true;
}

static bool parse_calendar(const char *text, uint64_t now, uint64_t *time)
{
	struct tm parts = {};
	const char *at = take_date(text, now, &parts);
	uint64_t fraction = 0;
	time_t seconds;

	if (at && (at == text || (*at && strchr("Tt ", *at) && isdigit((unsigned char)at[1]))))
		at = strptime(at + (at != text), "%H:%M", &parts);
	if (at && *at == ':')
		at = strptime(at + 1, "%S", &parts);
	if (!at)
		return false;
	at = take_fraction(at, &fraction);
	return to_seconds(&parts, at + strspn(at, " "), &seconds) &&
	       from_seconds(seconds, fraction, time);
}

static bool parse_epoch(const char *text, uint64_t *time)
{
	char *end;
	time_t seconds = strtoll(text, &end, 10);
	uint64_t fraction;

	return isdigit((unsigned char)*text) && !*take_fraction(end, &fraction) &&
	       from_seconds(seconds, fraction, time);
}

bool date_parse(const char *text, uint64_t now, uint64_t *time)
{
	AUTO_FREE char *span = must_strdup(text + (text[0] == '-'));
	uint64_t duration = 0;

	if (text[0] == '@')
		return parse_epoch(text + 1, time);
	if (matches_any(span, "*?ago"))
		span[strlen(span) - strlen("ago")] = '\0';
	/* A bare number could be a year, or seconds since 1970 or until now. */
	if (strcasecmp(text, "now") != 0 &&
	    (!span[strspn(span, DIGITS ".")] || !duration_parse(span, &duration)))
		return parse_calendar(text, now, time);
	*time = now - MIN(now, duration);
	return true;
}
