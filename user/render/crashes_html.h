/*
 * A page of crash groups, their trends and their reports. It is one file, with no script and
 * nothing to fetch, and its policy forbids both. Call these in order, with any number of reports.
 */
#pragma once

#include "model/crash_query.h"

/* `scope` says in words what was asked for. Without groups, the page has only reports. */
void crashes_html_begin(struct strbuf *out, const struct crash_groups *groups, const char *source,
			const char *scope, const string_vec *caveats);
/* The report must have its meta, unless it is from a file. Its group's row links to the first. */
void crashes_html_report(struct strbuf *out, const struct report *report, bool first_of_group,
			 bool open);
void crashes_html_end(struct strbuf *out);
