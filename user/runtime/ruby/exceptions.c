/*
 * An exception that nothing rescued. Ruby prints it piece by piece, with a write of its own for the
 * ": " after the place. A script that prints full_message makes one write, and so no fatal call.
 */
#include "base/lines.h"
#include "base/text.h"
#include "diagnose/fatal_error.h"

#define PLACE "([^\t][^:]*)(:([0-9]+))?(:in [`']([^']*)')?"
#define CLASS "[A-Z#][^ ()]*"

static void read_callers(struct scene *s, const string_vec *lines, struct fatal_error *error)
{
	const char *groups[MAX_LINE_GROUPS];

	for (size_t i = 1; i < lines->count; i++) {
		const char *line = lines->items[i];

		if (line_match(line, "^\tfrom " PLACE "$", s->arena, groups)) {
			fatal_add_frame(error, LANGUAGE_RUBY, groups[5], groups[1], groups[3]);
		} else if (starts_with(line, "\t ... ") || streq(line, "...")) {
			error->frames.incomplete =
				"some of its frames were not printed or recorded";
			return;
		} else if (line_match(line, "^" PLACE ": (.*) \\((" CLASS ")\\)$", s->arena,
				      groups) &&
			   groups[5]) {
			cite(s, "It was raised while handling %s: %s", groups[7], groups[6]);
			return;
		}
	}
}

static bool read_report(struct scene *s, const char *text, struct fatal_error *error)
{
	AUTO_VEC string_vec lines = {};
	const char *groups[MAX_LINE_GROUPS];

	lines_split(text, s->arena, &lines);
	if (line_match(lines.items[0], "^" PLACE ": (.*) \\((" CLASS ")\\)$", s->arena, groups)) {
		error->message = groups[6];
		error->type = groups[7];
	} else if (line_match(lines.items[0], "^" PLACE ": (unhandled exception|" CLASS ")$",
			      s->arena, groups) &&
		   groups[5]) {
		error->type = strchr(groups[6], ' ') ? "RuntimeError" : groups[6];
	} else {
		return false;
	}
	error->kind = streq(error->type, "NoMemoryError") ? CAUSE_OUT_OF_MEMORY
							  : CAUSE_UNCAUGHT_EXCEPTION;
	fatal_add_frame(error, LANGUAGE_RUBY, groups[5], groups[1], groups[3]);
	read_callers(s, &lines, error);
	return true;
}

/* The exception comes first, and then each one that caused it. */
static bool read_exception(struct scene *s, int status, struct fatal_error *error)
{
	const struct fatal_calls *calls = &s->snapshot->calls;

	vec_for_each(mark, &calls->marks) {
		const char *before = memrchr(calls->text, '\n', *mark);

		if (status == 1 && starts_with(calls->text + *mark, ": ") &&
		    read_report(s, before ? before + 1 : calls->text, error))
			return true;
	}
	return false;
}

const struct fatal_reader ruby_exceptions = {
	.name = "Ruby",
	.files = "ruby* libruby*",
	.markers = (const struct fatal_marker[]){ { ": " }, {} },
	.read = read_exception,
};
