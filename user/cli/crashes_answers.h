/* What faulttrace crashes does, once it knows what it has been asked. */
#pragma once

#include "elf/debug_search.h"
#include "model/crash_query.h"
#include "render/output.h"

struct question {
	struct crash_source *source; /* NULL if the crash is in a file */
	bool fleet;
	struct crash_filter filter;
	struct strbuf scope; /* the filter, in the user's words */
	size_t limit;
	const char *which; /* of show and export: a file, or the start of an id or a signature */
	bool html;
	struct output_options output;
	struct debug_search search;
};

/* None of these touches the output's file until it has something to write. */
int answer_list(struct question *question, struct error *error);
int answer_top(struct question *question, struct error *error);
int answer_show(struct question *question, struct error *error);
int answer_export(struct question *question, struct error *error);
