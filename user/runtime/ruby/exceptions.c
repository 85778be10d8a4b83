/*
 * An exception that nothing rescued. Ruby 3.1 prints it piece by piece, with writes of their own
 * for the ": " after the place and the " (" before the class; a script that prints full_message
 * makes one write. Later releases make one write too, so there the stack has to tell the two apart.
 * Another thread's exception is printed alike, but ends only that.
 */
#include "base/lines.h"
#include "base/text.h"
#include "diagnose/fatal_error.h"

#define CLASS "[A-Z#][^ ()]*|fatal"
#define CALLER "\tfrom "
#define PRINTER "rb_write_error_str"
#define ENTRY_POINTS "ruby_run_node ruby_cleanup ruby_stop ruby_options"
#define PRINTING_FRAMES 6 /* from PRINTER to an entry point; a script's call takes more */

struct heading {
	const char *place, *type, *message;
};

static bool read_heading(const struct scene *s, const char *line, struct heading *heading)
{
	const char *end = strstr(line, ": "), *groups[MAX_LINE_GROUPS];

	if (!end || *line == '\t')
		return false;
	*heading = (struct heading){ .place = arena_copy(s->arena, line, end - line) };
	end += strlen(": ");
	if (line_match(end, "^(.*) \\((" CLASS ")\\)$", s->arena, groups)) {
		heading->message = groups[1];
		heading->type = groups[2];
	} else if (strstr(heading->place, ":in ")) {
		if (streq(end, "unhandled exception"))
			heading->type = "RuntimeError";
		else if (line_match(end, "^(" CLASS ")$", s->arena, groups))
			heading->type = groups[1];
	}
	return heading->type;
}

static void add_place(const struct scene *s, const char *place, struct fatal_error *error)
{
	const char *groups[MAX_LINE_GROUPS], *function = NULL;

	if (line_match(place, "^(.*):in [`'](.*)'$", s->arena, groups)) {
		place = groups[1];
		function = groups[2];
	}
	if (line_match(place, "^(.*):([0-9]+)$", s->arena, groups))
		fatal_add_frame(error, LANGUAGE_RUBY, function, groups[1], groups[2]);
	else if (function)
		fatal_add_frame(error, LANGUAGE_RUBY, function, place, NULL);
}

static void read_callers(struct scene *s, const string_vec *lines, struct fatal_error *error)
{
	struct heading cause;

	for (size_t i = 1; i < lines->count; i++) {
		const char *line = lines->items[i];

		if (starts_with(line, CALLER)) {
			add_place(s, line + strlen(CALLER), error);
		} else if (starts_with(line, "\t ... ") || streq(line, "...")) {
			error->frames.incomplete =
				"some of its frames were not printed or recorded";
			return;
		} else if (read_heading(s, line, &cause) && strstr(cause.place, ":in ")) {
			cite(s, "It was raised while handling %s%s%s", cause.type,
			     cause.message ? ": " : "", cause.message ?: "");
			return;
		}
	}
}

static bool read_report(struct scene *s, const char *text, struct fatal_error *error)
{
	AUTO_VEC string_vec lines = {};
	struct heading heading;

	lines_split(text, s->arena, &lines);
	if (!lines.count || !read_heading(s, lines.items[0], &heading))
		return false;
	error->type = heading.type;
	error->message = heading.message;
	error->kind = streq(error->type, "NoMemoryError") ? CAUSE_OUT_OF_MEMORY
							  : CAUSE_UNCAUGHT_EXCEPTION;
	add_place(s, heading.place, error);
	read_callers(s, &lines, error);
	return true;
}

static bool is_printed_by_ruby_itself(const struct scene *s)
{
	size_t depth = 0;

	vec_for_each(frame, &s->report->backtrace.frames) {
		if (matches_any(frame->function, ENTRY_POINTS))
			return depth && depth <= PRINTING_FRAMES;
		if (depth || streq(frame->function, PRINTER))
			depth += !frame->inlined && !frame->tail_call && !frame_is_script(frame);
	}
	return false;
}

/* The exception comes first, and then each one that caused it. */
static bool read_exception(struct scene *s, int status, struct fatal_error *error)
{
	const struct fatal_calls *calls = &s->snapshot->calls;

	if (status != 1)
		return false;
	vec_for_each(mark, &calls->marks) {
		const char *at = calls->text + *mark, *before = memrchr(calls->text, '\n', *mark);

		if ((starts_with(at, ": ") || starts_with(at, " (")) &&
		    read_report(s, before ? before + 1 : calls->text, error))
			return true;
	}
	return calls->marks.count && is_printed_by_ruby_itself(s) &&
	       read_report(s, calls->text + *vec_last(&calls->marks), error);
}

static const struct fatal_marker markers[] = {
	{ ": ", FT_MARKER_MAIN_THREAD },
	{ " (", FT_MARKER_MAIN_THREAD },
	{ ":in ", FT_MARKER_MAIN_THREAD | FT_MARKER_STACK | FT_MARKER_IN_LINE },
	{},
};

const struct fatal_reader ruby_exceptions = {
	.name = "Ruby",
	.files = "ruby* libruby*",
	.markers = markers,
	.read = read_exception,
};
