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

/* "90s", "1.5 hours", "1h30m". A bare number is seconds. */
bool duration_parse(const char *text, uint64_t *duration);

/*
 * RFC 3339, or less of it, in local time unless it has a zone; "@SECONDS"; "now", "today" and
 * "yesterday"; or a duration with a unit, which is that long before `now`.
 */
bool date_parse(const char *text, uint64_t now, uint64_t *time);
