/* Drops the fleet's old crashes. A month is a partition, so dropping one rewrites nothing. */
#pragma once

#include "base/vec.h"
#include "fleet/clickhouse.h"

struct expired_month {
	unsigned int month; /* such as 202603, in the server's time zone */
	uint64_t rows;
};

typedef VEC(struct expired_month) expired_month_vec;

/*
 * Drops one server's months that end before `until`, the oldest first, and lists those that it has
 * dropped even if it fails. A dry run only lists them.
 */
int fleet_expire(struct clickhouse *client, uint64_t until, bool dry_run, expired_month_vec *months,
		 struct error *error);
/* Fails if any shard still has such a month. */
int fleet_expiry_verify(struct clickhouse *client, uint64_t until, struct error *error);
