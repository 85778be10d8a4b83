/*
 * An uncaught exception, and PHP's other fatal errors. php.ini decides whether those go to standard
 * error, to standard output or to a log, so an exception can be read from its object too.
 *
 * Each entry of a trace has a function and the place that called it. A frame has a function and
 * the place in it, which is therefore that of the entry before.
 */
#include "base/lines.h"
#include "base/text.h"
#include "diagnose/fatal_error.h"

#define LOGGED "PHP Fatal error:  "
#define DISPLAYED "\nFatal error: "
#define FATAL_STATUS 255
#define MAX_TEXT 1024
#define ENTRY_KEYS 5 /* file, line, function, class and type come before args */

/* These have been the same since PHP 7.0. */
enum {
	ZVAL_SIZE = 16,
	ZVAL_TYPE = 8,
	IS_LONG = 4,
	IS_STRING = 6,
	IS_ARRAY = 7,
	STRING_LENGTH = 16,
	STRING_BYTES = 24,
	ARRAY_BUCKETS = 16,
	ARRAY_USED = 24,
	BUCKET_SIZE = 32,
	BUCKET_KEY = 24,
	OBJECT_CLASS = 16,
	CLASS_NAME = 8,
	EXCEPTION_MESSAGE = 40,
	EXCEPTION_FILE = EXCEPTION_MESSAGE + 3 * ZVAL_SIZE,
	EXCEPTION_LINE = EXCEPTION_MESSAGE + 4 * ZVAL_SIZE,
	EXCEPTION_TRACE = EXCEPTION_MESSAGE + 5 * ZVAL_SIZE,
};

enum {
	STRING = FT_PLAN_FREE,
	SIZE,
	SLOT,
	ENTRIES_LEFT,
	ENTRY,
	BUCKET,
	BUCKETS_END,
};

static void plan_string(struct plan *plan, int base, int64_t member)
{
	plan_load(plan, STRING, base, member);
	plan_load(plan, SIZE, STRING, STRING_LENGTH);
	plan_mark(plan, SIZE);
	plan_keep_counted(plan, STRING, SIZE, STRING_BYTES, STRING_BYTES + MAX_TEXT);
}

/*
 * A list has buckets until 8.2, and bare values from then on. Going by values serves both: the
 * second half of a bucket has no key, and so no type.
 */
static void write_plan(const struct interpreter *interpreter, struct plan *plan)
{
	int each_slot = plan_new_label(plan), next_slot = plan_new_label(plan);
	int each_bucket = plan_new_label(plan), done = plan_new_label(plan);

	plan_if_zero(plan, FT_PLAN_ARGUMENT, done);
	plan_keep(plan, FT_PLAN_ARGUMENT, 0, EXCEPTION_TRACE + ZVAL_SIZE);
	plan_load(plan, ENTRY, FT_PLAN_ARGUMENT, OBJECT_CLASS);
	plan_string(plan, ENTRY, CLASS_NAME);
	plan_string(plan, FT_PLAN_ARGUMENT, EXCEPTION_MESSAGE);
	plan_string(plan, FT_PLAN_ARGUMENT, EXCEPTION_FILE);
	plan_load(plan, SIZE, FT_PLAN_ARGUMENT, EXCEPTION_LINE);
	plan_mark(plan, SIZE);
	plan_load(plan, ENTRY, FT_PLAN_ARGUMENT, EXCEPTION_TRACE);
	plan_load(plan, SLOT, ENTRY, ARRAY_BUCKETS);
	plan_load_sized(plan, ENTRIES_LEFT, ENTRY, ARRAY_USED, sizeof(uint32_t));

	plan_label(plan, each_slot);
	plan_if_zero(plan, ENTRIES_LEFT, done);
	plan_load_sized(plan, SIZE, SLOT, ZVAL_TYPE, 1);
	plan_if(plan, SIZE, FT_PLAN_IF_UNEQUAL, FT_PLAN_ZERO, IS_ARRAY, next_slot);
	plan_add(plan, ENTRIES_LEFT, ENTRIES_LEFT, -1);
	plan_load(plan, ENTRY, SLOT, 0);
	plan_keep(plan, ENTRY, ARRAY_USED, sizeof(uint32_t));
	plan_load(plan, BUCKET, ENTRY, ARRAY_BUCKETS);
	plan_add(plan, BUCKETS_END, BUCKET, (int64_t)ENTRY_KEYS * BUCKET_SIZE);
	plan_label(plan, each_bucket);
	plan_keep(plan, BUCKET, 0, BUCKET_SIZE);
	plan_string(plan, BUCKET, BUCKET_KEY);
	plan_string(plan, BUCKET, 0);
	plan_add(plan, BUCKET, BUCKET, BUCKET_SIZE);
	plan_if(plan, BUCKET, FT_PLAN_IF_BELOW, BUCKETS_END, 0, each_bucket);
	plan_label(plan, next_slot);
	plan_add(plan, SLOT, SLOT, ZVAL_SIZE);
	plan_go_to(plan, each_slot);
	plan_label(plan, done);
}

/* The name of an anonymous class goes on after a NUL. */
static const char *read_zend_string(struct script_thread *thread, uint64_t string)
{
	uint64_t length = read_word(&thread->reader, string + STRING_LENGTH);
	char text[MAX_TEXT + 1] = "";

	return read_bytes(&thread->reader, string + STRING_BYTES, text, MIN(length, MAX_TEXT))
		       ? arena_strdup(thread->arena, text)
		       : NULL;
}

/* As text; NULL unless it is a string or a number. */
static const char *read_value(struct script_thread *thread, uint64_t zval)
{
	uint64_t type = read_number(&thread->reader, zval + ZVAL_TYPE, 1);
	uint64_t value = read_word(&thread->reader, zval);

	if (type == IS_LONG)
		return arena_printf(thread->arena, "%" PRIu64, value);
	return type == IS_STRING ? read_zend_string(thread, value) : NULL;
}

static const char *look_up(struct script_thread *thread, uint64_t array, const char *key)
{
	struct reader *reader = &thread->reader;
	uint64_t bucket = read_word(reader, array + ARRAY_BUCKETS);
	uint64_t used = read_number(reader, array + ARRAY_USED, sizeof(uint32_t));

	for (size_t i = 0; i < MIN(used, ENTRY_KEYS); i++, bucket += BUCKET_SIZE)
		if (streq(read_zend_string(thread, read_word(reader, bucket + BUCKET_KEY)), key))
			return read_value(thread, bucket);
	return NULL;
}

static bool read_object(struct scene *s, uint64_t object, struct fatal_error *error)
{
	struct script_thread thread;
	struct reader *reader = &thread.reader;
	const char *file, *line;
	uint64_t trace, slot, left;

	if (!fatal_open_heap(s, LANGUAGE_PHP, &thread))
		return false;
	error->type = read_zend_string(
		&thread, read_word(reader, read_word(reader, object + OBJECT_CLASS) + CLASS_NAME));
	/* exit() and fatal errors unwind the stack with one of these. */
	if (matches_any(error->type, "UnwindExit GracefulExit"))
		error->type = NULL;
	if (!error->type)
		return false;
	error->message = read_value(&thread, object + EXCEPTION_MESSAGE);
	file = read_value(&thread, object + EXCEPTION_FILE);
	line = read_value(&thread, object + EXCEPTION_LINE);
	trace = read_word(reader, object + EXCEPTION_TRACE);
	slot = read_word(reader, trace + ARRAY_BUCKETS);
	left = read_number(reader, trace + ARRAY_USED, sizeof(uint32_t));
	for (; left && !reader->failed; slot += ZVAL_SIZE) {
		uint64_t entry = read_word(reader, slot);
		const char *function;

		if (read_number(reader, slot + ZVAL_TYPE, 1) != IS_ARRAY)
			continue;
		function = arena_printf(s->arena, "%s%s%s", look_up(&thread, entry, "class") ?: "",
					look_up(&thread, entry, "type") ?: "",
					look_up(&thread, entry, "function") ?: "");
		fatal_add_frame(error, LANGUAGE_PHP, reader->failed ? NULL : function, file, line);
		file = look_up(&thread, entry, "file");
		line = look_up(&thread, entry, "line");
		left--;
	}
	if (reader->failed)
		error->frames.incomplete = "its outer frames were not copied";
	else
		fatal_add_frame(error, LANGUAGE_PHP, "{main}", file, line);
	return true;
}

/* Exceptions that led to it come first, and each later one after "Next". */
static bool read_uncaught(struct scene *s, const string_vec *lines, struct fatal_error *error)
{
	const char *groups[MAX_LINE_GROUPS], *file = NULL, *number = NULL;

	vec_for_each(line, lines) {
		if (line_match(*line, "^(Uncaught|Next) ([^ :]+)(: (.*))?", s->arena, groups)) {
			error->type = groups[2];
			error->message = groups[4];
			error->frames.frames.count = 0;
			error->frames.incomplete = "only the start of its report was recorded";
			if (groups[4] &&
			    line_match(groups[4], "^(.*) in .*:[0-9]+$", s->arena, groups))
				error->message = groups[1];
		}
		if (line_match(*line,
			       "^#[0-9]+ ((.*)\\(([0-9]+)\\)|\\[internal function\\]): ([^(]*)\\(",
			       s->arena, groups)) {
			fatal_add_frame(error, LANGUAGE_PHP, groups[4], file, number);
			file = groups[2];
			number = groups[3];
		} else if (matches_any(*line, "#[0-9]*?{main}")) {
			fatal_add_frame(error, LANGUAGE_PHP, "{main}", file, number);
			error->frames.incomplete = NULL;
		} else if (line_match(*line, "^.* in (.*):([0-9]+)$", s->arena, groups)) {
			file = groups[1];
			number = groups[2];
		} else if (starts_with(*line, "  thrown in ")) {
			break;
		}
	}
	return error->type;
}

static bool read_error(struct scene *s, int status, struct fatal_error *error)
{
	const char *logged = fatal_last_mark(s, LOGGED, NULL);
	const char *displayed = fatal_last_mark(s, DISPLAYED, NULL), *groups[MAX_LINE_GROUPS];
	AUTO_VEC string_vec lines = {};

	error->kind = CAUSE_UNCAUGHT_EXCEPTION;
	if (status != FATAL_STATUS)
		return false;
	if (s->snapshot->calls.argument)
		return read_object(s, s->snapshot->calls.argument, error);
	/* The script wrote that itself, perhaps for a child. */
	if (scene_frame_named(s, "_php_stream_write"))
		return false;
	if (logged || displayed)
		lines_split(logged ? logged + strlen(LOGGED) : displayed + strlen(DISPLAYED),
			    s->arena, &lines);
	if (!lines.count)
		return false;
	if (starts_with(lines.items[0], "Uncaught "))
		return read_uncaught(s, &lines, error);
	error->message = lines.items[0];
	if (line_match(error->message, "^(.*) in (.* on line [0-9]+)$", s->arena, groups)) {
		error->message = groups[1];
		cite(s, "In %s", groups[2]);
	}
	error->kind = matches_any(error->message, "Allowed?memory?size* Out?of?memory*")
			      ? CAUSE_OUT_OF_MEMORY
			      : CAUSE_PANIC;
	error->at_call = true;
	error->first = fatal_script_frame(s);
	return true;
}

static const struct fatal_marker markers[] = {
	{ LOGGED, FT_MARKER_STACK },
	{ DISPLAYED, FT_MARKER_STACK | FT_MARKER_STDOUT },
	{},
};

const struct fatal_reader php_exceptions = {
	.name = "PHP",
	.files = "php* libphp*",
	/* In a web server, an exception ends only the request, and every exit() would stop here. */
	.hook = { .symbol = "zend_exception_error",
		  .only_with = "php_cli_get_shell_callbacks",
		  .flags = FT_HOOK_YIELDS },
	.markers = markers,
	.write_plan = write_plan,
	.read = read_error,
};
