/*
 * The fleet's groups. Counts always come from the table of crashes, with FINAL, so that a row that
 * was sent twice counts once. That is costly for each column, so all else is asked for apart, and
 * only of the groups that are shown: from the summary if there is no filter, or else from the rows.
 */
#pragma once

#include "fleet/reader.h"

int fleet_top(struct fleet_reader *reader, const struct crash_filter *filter, size_t limit,
	      struct crash_groups *groups, struct error *error);
