/*
 * Reads a `crash` record back into a report, so that one from the fleet is rendered like any other.
 * It may be from an older or a newer release: what is missing is unknown, and the rest is ignored.
 */
#pragma once

#include "model/crash_query.h"

struct report_parser;

/* free() it, even on failure. */
int report_parser_create(struct report_parser **parser, struct error *error);

/* Fills in a zeroed crash, but for its labels. If this is no record, it does nothing and fails. */
bool report_parse(struct report_parser *parser, const char *json, size_t size,
		  struct stored_crash *crash);
/* Sets the crash's `labels` from an object of strings. Anything else gives none. */
void report_parse_labels(struct report_parser *parser, const char *json, size_t size,
			 struct stored_crash *crash);
