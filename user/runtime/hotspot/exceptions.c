/* An exception that ended the main thread, and a JVM that was told to stop at a full heap. */
#include "base/lines.h"
#include "base/text.h"
#include "diagnose/fatal_error.h"

#define IN_MAIN "Exception in thread \"main\" "
#define TERMINATING "Terminating due to "
#define DEFAULT_TRACE_DEPTH 1024
#define STATUS_OF_FULL_HEAP 3

/* A loader's and a module's names may come first, each with a slash. A lambda's has one too. */
#define FRAME "^\tat ([^/($]*/)*([^(]+)\\(([^:)]*)(:([0-9]+))?\\)"

static bool read_heading(struct scene *s, const char *line, struct fatal_error *error)
{
	const char *groups[MAX_LINE_GROUPS];

	if (!line_match(line, "^([^ :]+)(: (.*))?$", s->arena, groups))
		return false;
	error->type = groups[1];
	error->message = groups[3];
	error->kind = streq(error->type, "java.lang.OutOfMemoryError") ? CAUSE_OUT_OF_MEMORY
								       : CAUSE_UNCAUGHT_EXCEPTION;
	return true;
}

static void read_frames(struct scene *s, const string_vec *lines, struct fatal_error *error)
{
	const char *groups[MAX_LINE_GROUPS], *cause = NULL;
	bool ended = false;

	vec_for_each(line, lines) {
		if (starts_with(*line, "Exception in thread "))
			break;
		if (starts_with(*line, "Caused by: "))
			cause = *line;
		if (!ended && line_match(*line, FRAME, s->arena, groups))
			fatal_add_frame(error, LANGUAGE_JAVA, groups[2],
					strchr(groups[3], ' ') ? NULL : groups[3], groups[5]);
		else if (!ended && streq(*line, "..."))
			error->frames.incomplete = "only the start of its report was recorded";
		else
			ended = cause || error->frames.frames.count;
		ended |= error->frames.incomplete != NULL;
	}
	if (error->frames.frames.count == DEFAULT_TRACE_DEPTH)
		error->frames.incomplete = "an exception keeps only that many frames";
	if (cause)
		cite(s, "%s", cause);
}

static bool read_exception(struct scene *s, int status, struct fatal_error *error)
{
	const char *prefix = status == STATUS_OF_FULL_HEAP ? TERMINATING : IN_MAIN;
	const char *text = fatal_last_mark(s, prefix, NULL);
	AUTO_VEC string_vec lines = {};

	if (!text || (status != 1 && status != STATUS_OF_FULL_HEAP))
		return false;
	lines_split(text + strlen(prefix), s->arena, &lines);
	/* With no memory to print it, the JVM says only that on the next line. */
	if (lines.count > 1 && starts_with(lines.items[1], "Exception: java.lang.OutOfMemoryError"))
		lines.items[0] = "java.lang.OutOfMemoryError";
	if (!lines.count || !read_heading(s, lines.items[0], error))
		return false;
	error->at_call = status == STATUS_OF_FULL_HEAP;
	if (error->at_call)
		error->first = fatal_script_frame(s);
	else
		read_frames(s, &lines, error);
	return true;
}

static const struct fatal_marker markers[] = {
	{ IN_MAIN },
	{ TERMINATING, FT_MARKER_STACK | FT_MARKER_STDOUT },
	/* -XX:+CrashOnOutOfMemoryError then aborts, with these as its last words. */
	{ "Aborting due to ", FT_MARKER_STACK | FT_MARKER_STDOUT },
	{},
};

const struct fatal_reader hotspot_exceptions = {
	.name = "Java",
	.files = "libjvm.so",
	.markers = markers,
	.read = read_exception,
};
