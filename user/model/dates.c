#include "model/dates.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

#define LONGEST_NS 9e18 /* what a signed 64-bit number holds, as SQLite's are */
#define DIGITS "0123456789"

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
	};
	char word[16] = {};

	for (size_t i = 0; isalpha((unsigned char)**at) && i + 1 < sizeof(word); i++)
		word[i] = (char)tolower((unsigned char)*(*at)++);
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

static bool parse_calendar(const char *text, uint64_t *time)
{
	struct tm parts = { .tm_isdst = -1 }, zone = {}, checked;
	const char *at = strspn(text, DIGITS) == 4 ? strptime(text, "%Y-%m-%d", &parts) : NULL;
	uint64_t fraction = 0;

	if (at && *at && strchr("Tt ", *at) && isdigit((unsigned char)at[1]))
		at = strptime(at + 1, "%H:%M", &parts);
	if (at && *at == ':')
		at = strptime(at + 1, "%S", &parts);
	checked = parts;
	timegm(&checked);
	if (!at || checked.tm_mon != parts.tm_mon) /* such as 30 February */
		return false;
	at = take_fraction(at, &fraction);
	at += strspn(at, " ");
	if (!*at)
		return from_seconds(mktime(&parts), fraction, time);
	if (strcasecmp(at, "UTC") != 0 && strcasecmp(at, "Z") != 0)
		at = strptime(at, "%z", &zone);
	else
		at = "";
	return at && !*at && from_seconds(timegm(&parts) - zone.tm_gmtoff, fraction, time);
}

static bool midnight(uint64_t now, int days_ago, uint64_t *time)
{
	time_t second = (time_t)(now / NS_PER_SECOND);
	struct tm parts = {};

	localtime_r(&second, &parts);
	parts.tm_sec = parts.tm_min = parts.tm_hour = 0;
	parts.tm_mday -= days_ago;
	parts.tm_isdst = -1;
	return from_seconds(mktime(&parts), 0, time);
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
	if (!strcasecmp(text, "today") || !strcasecmp(text, "yesterday"))
		return midnight(now, strcasecmp(text, "today") != 0, time);
	if (matches_any(span, "*?ago"))
		span[strlen(span) - strlen("ago")] = '\0';
	/* A bare number could be a year, or seconds since 1970 or until now. */
	if (strcasecmp(text, "now") != 0 &&
	    (!span[strspn(span, DIGITS ".")] || !duration_parse(span, &duration)))
		return parse_calendar(text, time);
	*time = now - MIN(now, duration);
	return true;
}
