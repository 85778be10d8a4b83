/*
 * An exception that reached the top of the main thread. sys.excepthook calls PyErr_Display(), which
 * prints "Traceback". A script may print the same for one that it has caught, but its own frames
 * are then still on the stack. The text is the better source; without it, the exception is read.
 */
#include "base/lines.h"
#include "base/text.h"
#include "diagnose/fatal_error.h"
#include "runtime/python/python.h"

#define TRACEBACK "Traceback (most recent call last):"
#define GROUP_TRACEBACK "  + Exception Group Traceback"
#define GROUP_MARGIN "  | "
#define STATUS_OF_FAILED_FLUSH 120
#define MAX_ARGUMENTS 8
#define MAX_TYPE_NAME 128

enum {
	TRACEBACK_ENTRY = PYTHON_FREE_REGISTER,
	TUPLE,
	ARGUMENTS_LEFT,
};

static void plan_type_name(struct plan *plan, const struct python_offsets *at, int object)
{
	plan_load(plan, OBJECT, object, at->object_type);
	plan_load(plan, OBJECT, OBJECT, at->type_name);
	plan_keep(plan, OBJECT, 0, MAX_TYPE_NAME);
	plan_load_sized(plan, SIZE, OBJECT, 0, sizeof(uint32_t));
	plan_mark(plan, SIZE);
}

static void plan_arguments(struct plan *plan, const struct python_offsets *at)
{
	int each = plan_new_label(plan), done = plan_new_label(plan);

	plan_load(plan, TUPLE, FT_PLAN_ARGUMENT, at->exception_arguments);
	plan_keep(plan, TUPLE, 0, at->tuple_items);
	plan_load(plan, ARGUMENTS_LEFT, TUPLE, at->bytes_size);
	plan_if(plan, ARGUMENTS_LEFT, FT_PLAN_IF_BELOW, FT_PLAN_ZERO, MAX_ARGUMENTS + 1, each);
	plan_go_to(plan, done);
	plan_label(plan, each);
	plan_if_zero(plan, ARGUMENTS_LEFT, done);
	python_plan_text(plan, at, TUPLE, at->tuple_items);
	plan_keep(plan, OBJECT, 0, at->compact_data);
	plan_type_name(plan, at, OBJECT);
	plan_add(plan, TUPLE, TUPLE, sizeof(uint64_t));
	plan_add(plan, ARGUMENTS_LEFT, ARGUMENTS_LEFT, -1);
	plan_go_to(plan, each);
	plan_label(plan, done);
}

/* Any other exception ends before these members, and what follows it is not to be followed. */
static void plan_file_name(struct plan *plan, const struct python_offsets *at)
{
	int done = plan_new_label(plan);

	plan_load(plan, TUPLE, FT_PLAN_ARGUMENT, at->exception_arguments);
	plan_load(plan, OBJECT, TUPLE, at->tuple_items);
	plan_load(plan, SIZE, FT_PLAN_ARGUMENT, at->os_error_number);
	plan_if(plan, OBJECT, FT_PLAN_IF_UNEQUAL, SIZE, 0, done);
	python_plan_text(plan, at, FT_PLAN_ARGUMENT, at->os_error_file);
	plan_label(plan, done);
}

static void write_plan(const struct interpreter *interpreter, struct plan *plan)
{
	const struct python_offsets *at = &((const struct python *)interpreter)->at;
	int each_entry = plan_new_label(plan), done = plan_new_label(plan);

	plan_if_zero(plan, FT_PLAN_ARGUMENT, done);
	plan_type_name(plan, at, FT_PLAN_ARGUMENT);
	plan_arguments(plan, at);
	plan_file_name(plan, at);
	plan_load(plan, TRACEBACK_ENTRY, FT_PLAN_ARGUMENT, at->exception_traceback);

	plan_label(plan, each_entry);
	plan_if_zero(plan, TRACEBACK_ENTRY, done);
	plan_load_sized(plan, SIZE, TRACEBACK_ENTRY, at->traceback_instruction, sizeof(int32_t));
	plan_mark(plan, SIZE);
	plan_load(plan, FRAME, TRACEBACK_ENTRY, at->traceback_frame);
	if (at->frame_data)
		plan_load(plan, FRAME, FRAME, at->frame_data);
	plan_keep(plan, FRAME, 0, at->frame_size);
	python_plan_code(plan, at);
	plan_load(plan, TRACEBACK_ENTRY, TRACEBACK_ENTRY, at->traceback_next);
	plan_go_to(plan, each_entry);
	plan_label(plan, done);
}

static const char *read_type_name(const struct python *python, struct script_thread *thread,
				  uint64_t object)
{
	uint64_t type = read_word(&thread->reader, object + python->at.object_type);
	uint64_t address = read_word(&thread->reader, type + python->at.type_name);
	char name[MAX_TYPE_NAME] = "";

	for (size_t i = 0; i + 1 < sizeof(name) && (!i || name[i - 1]); i++)
		if (!read_constant(&thread->reader, address + i, &name[i], 1))
			return NULL;
	return arena_strdup(thread->arena, name);
}

/* NULL unless it is a small number that is not negative. */
static const char *read_integer(const struct python *python, struct script_thread *thread,
				uint64_t object)
{
	const struct python_offsets *at = &python->at;
	uint64_t size = 0;
	uint32_t digit = 0;

	if (!streq(read_type_name(python, thread, object), "int") ||
	    !read_constant(&thread->reader, object + at->bytes_size, &size, sizeof(size)) ||
	    !read_constant(&thread->reader, object + at->integer_digits, &digit, sizeof(digit)))
		return NULL;
	if (size < (uint64_t)at->one_digit)
		return "0";
	/* From 3.12 on, the two lowest bits are the sign, and the next is a flag. */
	return (size & ~(at->one_digit > 1 ? 4ULL : 0)) == (uint64_t)at->one_digit
		       ? arena_printf(thread->arena, "%" PRIu32, digit)
		       : NULL;
}

static const char *read_argument(const struct python *python, struct script_thread *thread,
				 uint64_t object, bool quoted)
{
	const char *text = python_read_text(python, thread, object);

	if (text)
		return quoted ? arena_printf(thread->arena, "'%s'", text) : text;
	return read_integer(python, thread, object)
		       ?: arena_printf(thread->arena, "<%s>",
				       read_type_name(python, thread, object) ?: "?");
}

/* As str() has it, unless the class has a __str__() of its own, which only Python could run. */
static const char *read_message(const struct python *python, struct script_thread *thread,
				uint64_t exception, const char *type)
{
	const struct python_offsets *at = &python->at;
	struct reader *reader = &thread->reader;
	uint64_t tuple = read_word(reader, exception + at->exception_arguments);
	uint64_t count = read_word(reader, tuple + at->bytes_size), items[MAX_ARGUMENTS];
	AUTO_STRBUF text = {};

	if (!count || count > MAX_ARGUMENTS ||
	    !read_bytes(reader, tuple + at->tuple_items, items, count * sizeof(*items)))
		return NULL;
	if (count == 1)
		return read_argument(python, thread, items[0], streq(type, "KeyError"));
	if (count == 2 && read_word(reader, exception + at->os_error_number) == items[0]) {
		const char *number = read_integer(python, thread, items[0]);
		const char *file = python_read_text(
			python, thread, read_word(reader, exception + at->os_error_file));

		/* A SyntaxError has its message there. */
		if (!number)
			return python_read_text(python, thread, items[0]);
		strbuf_printf(&text, "[Errno %s] ", number);
		strbuf_puts(&text, read_argument(python, thread, items[1], false));
		if (file)
			strbuf_printf(&text, ": '%s'", file);
	} else {
		for (size_t i = 0; i < count; i++)
			strbuf_printf(&text, "%s%s%s", i ? ", " : "(",
				      read_argument(python, thread, items[i], true),
				      i + 1 < count ? "" : ")");
	}
	return arena_strdup(thread->arena, strbuf_string(&text));
}

static void read_object(struct scene *s, uint64_t exception, struct fatal_error *error)
{
	struct script_thread thread;
	const struct python *python =
		(const struct python *)fatal_open_heap(s, LANGUAGE_PYTHON, &thread);
	const struct python_offsets *at = python ? &python->at : NULL;
	struct reader *reader = &thread.reader;
	uint64_t entry;

	error->type = python ? read_type_name(python, &thread, exception) : NULL;
	if (!error->type)
		return;
	error->message = read_message(python, &thread, exception, error->type);
	reader->failed = false;
	for (entry = read_word(reader, exception + at->exception_traceback); entry;
	     entry = read_word(reader, entry + at->traceback_next)) {
		uint64_t frame = read_word(reader, entry + at->traceback_frame);
		int32_t offset = (int32_t)read_number(reader, entry + at->traceback_instruction,
						      sizeof(offset));

		if (!python_read_code(python, &thread,
				      at->frame_data ? read_word(reader, frame + at->frame_data)
						     : frame,
				      offset))
			break;
	}
	if (entry || reader->failed)
		error->frames.incomplete = "its innermost frames were not copied";
	vec_for_each(frame, &thread.frames) {
		fatal_add_frame(error, LANGUAGE_PYTHON, frame->function, frame->file, NULL);
		vec_last(&error->frames.frames)->line = frame->line;
	}
	vec_free(&thread.frames);
}

static void repeat_frame(struct fatal_error *error, unsigned long times)
{
	for (; times && error->frames.frames.count && !error->frames.incomplete; times--) {
		struct frame last = *vec_last(&error->frames.frames);

		fatal_add_frame(error, LANGUAGE_PYTHON, last.function, last.file, NULL);
		vec_last(&error->frames.frames)->line = last.line;
	}
}

static bool read_traceback(struct scene *s, const char *text, struct fatal_error *error)
{
	const char *groups[MAX_LINE_GROUPS];
	AUTO_VEC string_vec lines = {};

	lines_split(text, s->arena, &lines);
	for (size_t i = 1; i < lines.count; i++) {
		const char *line = lines.items[i];

		line += starts_with(line, GROUP_MARGIN) ? strlen(GROUP_MARGIN) : 0;
		if (line_match(line, "^  File \"(.*)\", line ([0-9]+), in (.*)$", s->arena,
			       groups)) {
			fatal_add_frame(error, LANGUAGE_PYTHON, groups[3], groups[1], groups[2]);
		} else if (line_match(line, "^  \\[Previous line repeated ([0-9]+)", s->arena,
				      groups)) {
			repeat_frame(error, strtoul(groups[1], NULL, 10));
		} else if (streq(line, "...")) {
			/* What follows the gap may begin in the middle of a line. */
			error->frames.incomplete = "the middle of its traceback was not recorded";
			i++;
		} else if (line_match(line, "^([^ :]+)(: (.*))?$", s->arena, groups)) {
			error->type = groups[1];
			error->message = groups[3];
			return true;
		}
	}
	return false;
}

/* Python prints a traceback for an exception in a destructor or an exit handler too. */
static bool is_aside(const struct scene *s, const char *mark)
{
	const char *text = s->snapshot->calls.text;
	const char *line = mark > text ? memrchr(text, '\n', mark - text - 1) : NULL;

	line = line ? line + 1 : text;
	return starts_with(line, "Exception ignored") || starts_with(line, "Error in atexit");
}

static bool is_main_module(const struct frame *frame)
{
	return matches_any(frame->function, "<module> _run_module_as_main");
}

/* Whether the fatal call was made with the script over. */
static bool is_at_top(const struct scene *s)
{
	const struct frame *outermost = NULL;
	bool in_script = false;

	vec_for_each(frame, &s->report->backtrace.frames) {
		outermost = frame->language == LANGUAGE_PYTHON ? frame : outermost;
		/* Since 3.13, the traceback is printed by Python code. */
		in_script &= !streq(frame->function, "PyErr_Display");
		in_script |= matches_any(frame->function, "_PyEval_EvalFrame*");
	}
	if (s->snapshot->calls.tid != s->snapshot->pid ||
	    (!s->snapshot->calls.argument && !scene_frame_named(s, "Py* _Py*")) ||
	    scene_frame_named(s, "*PyRun_Interactive*"))
		return false;
	return outermost ? !is_main_module(outermost) : !in_script;
}

static bool read_last(struct scene *s, struct fatal_error *error)
{
	const char *mark = fatal_last_mark(s, TRACEBACK, NULL);
	const char *group = fatal_last_mark(s, GROUP_TRACEBACK, NULL);
	bool at_top = is_at_top(s);

	/* In a release whose objects we cannot read, it is a crash all the same. */
	if (s->snapshot->calls.argument) {
		read_object(s, s->snapshot->calls.argument, error);
		return at_top;
	}
	/* Such a traceback has taken the place of the call that we wanted. */
	for (; mark && mark > group && is_aside(s, mark);
	     mark = fatal_last_mark(s, TRACEBACK, mark))
		at_top = true;
	mark = MAX(mark, group);
	return mark && at_top && read_traceback(s, mark, error) && error->frames.frames.count &&
	       is_main_module(error->frames.frames.items);
}

static bool read_exception(struct scene *s, int status, struct fatal_error *error)
{
	struct frame *frames;
	const char *dot;
	size_t count;

	if ((status != 1 && status != STATUS_OF_FAILED_FLUSH) || !read_last(s, error) ||
	    streq(error->type, "KeyboardInterrupt"))
		return false;
	frames = error->frames.frames.items;
	count = error->frames.frames.count;
	for (size_t i = 0; i < count / 2; i++) {
		struct frame outer = frames[i];

		frames[i] = frames[count - 1 - i];
		frames[count - 1 - i] = outer;
	}
	/* Only the text has the type's module. */
	dot = strrchr(error->type ?: "", '.');
	error->subject = dot ? dot + 1 : error->type;
	error->kind = matches_any(error->type, "*MemoryError") ? CAUSE_OUT_OF_MEMORY
							       : CAUSE_UNCAUGHT_EXCEPTION;
	return true;
}

static const struct fatal_marker markers[] = {
	{ TRACEBACK, FT_MARKER_STACK | FT_MARKER_MAIN_THREAD },
	{ GROUP_TRACEBACK, FT_MARKER_STACK | FT_MARKER_MAIN_THREAD },
	{},
};

const struct fatal_reader python_exceptions = {
	.name = "Python",
	.files = "python* libpython*",
	.hook = { .symbol = "PyErr_Display", .argument = 1 },
	.markers = markers,
	.write_plan = write_plan,
	.read = read_exception,
};
