/*
 * An exception or a rejection that no handler took. Node prints the source line with carets under
 * it, then the error as util.inspect() has it, and last its own version. All goes through FWrite().
 */
#include "base/lines.h"
#include "base/text.h"
#include "diagnose/fatal_error.h"

#define VERSION_LINE "\nNode.js v"
#define FWRITE "_ZN4node6FWriteEP8_IO_FILERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
#define DEFAULT_TRACE_LIMIT 10
#define FRAME_PREFIX "    at "

static void read_frame(struct scene *s, const char *line, struct fatal_error *error)
{
	const char *groups[MAX_LINE_GROUPS], *function = NULL, *place = line + strlen(FRAME_PREFIX);

	/* The last frame is followed by the error's properties. */
	if (line_match(place, "^(async )?([^(]*) \\((.*)\\)( \\{)?$", s->arena, groups)) {
		function = groups[2];
		place = groups[3];
	}
	if (line_match(place, "^(async )?(file://)?(.*):([0-9]+):[0-9]+( \\{)?$", s->arena, groups))
		fatal_add_frame(error, LANGUAGE_JAVASCRIPT, function, groups[3], groups[4]);
	else
		fatal_add_frame(error, LANGUAGE_JAVASCRIPT, function, NULL, NULL);
}

/* The index of the error's first line. */
static size_t find_heading(const string_vec *lines)
{
	size_t heading = 0;

	for (size_t i = 0; i < lines->count; i++) {
		const char *line = lines->items[i] + strspn(lines->items[i], BLANKS);

		if (*line && !line[strspn(line, "^")] && i >= 2 &&
		    matches_any(lines->items[i - 2], "*:[0-9]*"))
			heading = i + 1;
	}
	/* There are no carets if the source is not at hand. */
	for (size_t i = lines->count; !heading && i-- > 1;)
		if (starts_with(lines->items[i], FRAME_PREFIX) &&
		    !starts_with(lines->items[i - 1], FRAME_PREFIX))
			return i - 1;
	while (heading < lines->count && !lines->items[heading][0])
		heading++;
	return heading ?: lines->count;
}

static void read_report(struct scene *s, const string_vec *lines, struct fatal_error *error)
{
	const char *groups[MAX_LINE_GROUPS];
	size_t at = find_heading(lines);

	if (at == lines->count)
		return;
	/* An error with no stack is in brackets, and what was thrown need be no error at all. */
	if (line_match(lines->items[at], "^\\[([A-Z][[:alnum:]_$]*): (.*)\\]( \\{)?$", s->arena,
		       groups)) {
		error->type = groups[1];
		error->message = groups[2];
	} else if (line_match(lines->items[at], "^([A-Z][[:alnum:]_$]*)( \\[[^]]*\\])?(: (.*))?$",
			      s->arena, groups)) {
		error->type = groups[1];
		error->message = groups[4];
	} else {
		error->message = lines->items[at];
	}
	while (at < lines->count && !starts_with(lines->items[at], FRAME_PREFIX))
		at++;
	for (; at < lines->count && starts_with(lines->items[at], FRAME_PREFIX); at++)
		read_frame(s, lines->items[at], error);
	if (at < lines->count && matches_any(lines->items[at], "????...*"))
		error->frames.incomplete = "Node left out the frames that it shares with its cause";
	else if (error->frames.frames.count == DEFAULT_TRACE_LIMIT)
		error->frames.incomplete = "an error keeps only Error.stackTraceLimit frames";
}

static bool read_exception(struct scene *s, int status, struct fatal_error *error)
{
	const char *text = s->snapshot->calls.text, *end = fatal_last_mark(s, VERSION_LINE, NULL);
	bool has_names = scene_frame_named(s, "node::*");
	AUTO_VEC string_vec lines = {};

	/* A parent that passes on a child's output writes the same. */
	if (has_names ? !scene_frame_named(s, "node::errors::* node::ReportFatalException*") : !end)
		return false;
	lines_split(end ? arena_copy(s->arena, text, end - text) : text, s->arena, &lines);
	error->kind = CAUSE_UNCAUGHT_EXCEPTION;
	read_report(s, &lines, error);
	return true;
}

const struct fatal_reader v8_exceptions = {
	.name = "JavaScript",
	.files = "node* libnode*",
	.hook = { .symbol = FWRITE, .argument = 1, .flags = FT_HOOK_PRINTS },
	.markers = (const struct fatal_marker[]){ { VERSION_LINE, FT_MARKER_STACK }, {} },
	.read = read_exception,
};
