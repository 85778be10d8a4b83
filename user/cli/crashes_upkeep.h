/* faulttrace crashes init and expire, which go to each server of the fleet in turn. */
#pragma once

#include "base/vec.h"
#include "net/endpoint.h"

struct upkeep {
	struct endpoint endpoint; /* all but its URL */
	const string_vec *urls;
	const char *cluster; /* for init; NULL for a server by itself */
	uint64_t until;	     /* for expire */
	bool dry_run;
};

int upkeep_init(const struct upkeep *upkeep, struct error *error);
int upkeep_expire(const struct upkeep *upkeep, struct error *error);
