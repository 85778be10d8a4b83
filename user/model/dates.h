/* Times and durations as people write them. Times are nanoseconds since 1970. */
#pragma once

#include "base/base.h"
#include "base/clock.h"

#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)

struct date_text {
	char text[48];
};

/* "2026-03-01 14:02:11" in local time, and then its zone if that is asked for. */
struct date_text date_text(uint64_t time, bool with_zone);

/* "90s", "1.5 hours", "1h30m". A bare number is seconds. As in systemd, M is a month. */
bool duration_parse(const char *text, uint64_t *duration);

/*
 * RFC 3339, or less of it, in local time unless it has a zone; "today" or "yesterday" in place of
 * the date, or a time of day alone; "@SECONDS"; "now"; or a duration with a unit, which is that
 * long before `now`. To read a zone's name it sets TZ for a moment, so no other thread may run.
 */
bool date_parse(const char *text, uint64_t now, uint64_t *time);
