/*
 * Less of a report: for a crash that is not kept in full, and for one that leaves its host. An
 * excerpt is built up from nothing, so a field that reports gain later stays out until it is named.
 */
#pragma once

#include "model/crash_query.h"

/* The parts that come from the process's memory or registers. */
enum excerpt_parts {
	EXCERPT_ARGV = 1,
	EXCERPT_TIMELINE = 2,
	EXCERPT_REGISTERS = 4,
	EXCERPT_MESSAGE = 8,
	EXCERPT_VARIABLES = 16,
	EXCERPT_OUTPUT = 32,
	EXCERPT_ALL = 63,
};

/* The part that a word of the daemon's `include` names, or 0. */
enum excerpt_parts excerpt_part_parse(const char *name);

/* These fill in a zeroed crash, which then points into the report. */

/* The faulting thread's top frames, the cause, the registers, and the start of the command. */
void excerpt_brief(const struct report *report, struct stored_crash *excerpt);
/* The top frames and the kind of cause, for another crash that had the same stack. */
void excerpt_duplicate(const struct report *report, struct stored_crash *excerpt);
/* All threads' frames and the kind of cause, and nothing that the process held. */
void excerpt_undumpable(const struct report *report, struct stored_crash *excerpt);
/* All threads' frames, the kind of cause, and of what the process held only the given parts. */
void excerpt_for_fleet(const struct report *report, unsigned int parts,
		       struct stored_crash *excerpt);
