/*
 * _PyRuntime lists the interpreters, each of those its threads' states, and a state leads to its
 * innermost frame. A frame has its caller, a code object, and a place in that code. The plan and
 * the decoder below both follow that path; a member that a version lacks has the offset 0.
 */
#include "base/text.h"
#include "runtime/python/python.h"

#define MAX_LINE_TABLE (64 << 10)
#define MAX_TEXT_LENGTH 1024
#define CODE_UNIT 2
#define REFERENCE_TAGS 3 /* 3.14 keeps these in the low bits of a frame's pointer to its code */

enum {
	EACH_INTERPRETER,
	NEXT_INTERPRETER,
	EACH_STATE,
	NEXT_STATE,
	OURS,
	SEARCHED,
	EACH_FRAME,
	NEXT_FRAME,
	DONE
};

void python_plan_text(struct plan *plan, const struct python_offsets *at, int base, int64_t member)
{
	plan_load(plan, OBJECT, base, member);
	plan_load(plan, SIZE, OBJECT, at->text_length);
	/* Its last bytes, if it is ASCII. Before a short text comes only what is no address. */
	plan_add_step(plan, (struct ft_plan_step){ FT_PLAN_LOAD, PLAN_SCRATCH, OBJECT, SIZE,
						   sizeof(uint64_t),
						   at->ascii_data - (int64_t)sizeof(uint64_t) });
	plan_mark(plan, PLAN_SCRATCH);
	plan_mark(plan, SIZE);
	/* Asking how wide its characters are would cost more than it saves. */
	plan_compute(plan, SIZE, SIZE, FT_PLAN_MULTIPLY, FT_PLAN_ZERO, sizeof(uint32_t));
	plan_keep_counted(plan, OBJECT, SIZE, at->compact_data,
			  at->compact_data + MAX_TEXT_LENGTH * sizeof(uint32_t));
}

/* The place in the code, and its first line. */
static void plan_marks(struct plan *plan, const struct python_offsets *at)
{
	plan_load_sized(plan, SIZE, FRAME, at->frame_instruction,
			at->code_instructions ? sizeof(uint64_t) : sizeof(int32_t));
	if (at->code_instructions)
		plan_compute(plan, SIZE, SIZE, FT_PLAN_SUBTRACT, CODE, 0);
	plan_mark(plan, SIZE);
	plan_load_sized(plan, SIZE, CODE, at->code_first_line, sizeof(int32_t));
	plan_mark(plan, SIZE);
}

void python_plan_code(struct plan *plan, const struct python_offsets *at)
{
	plan_load(plan, CODE, FRAME, at->frame_code);
	plan_compute(plan, CODE, CODE, FT_PLAN_AND, FT_PLAN_ZERO, ~REFERENCE_TAGS);
	plan_keep(plan, CODE, 0, MAX(at->code_instructions, at->code_lines));
	python_plan_text(plan, at, CODE, at->code_name);
	python_plan_text(plan, at, CODE, at->code_file);
	plan_load(plan, OBJECT, CODE, at->code_lines);
	plan_load(plan, SIZE, OBJECT, at->bytes_size);
	plan_keep_counted(plan, OBJECT, SIZE, at->bytes_data, at->bytes_data + MAX_LINE_TABLE);
}

static void plan_frames(struct plan *plan, const struct python_offsets *at)
{
	plan_label(plan, EACH_FRAME);
	plan_keep(plan, FRAME, 0, at->frame_size);
	/* No loop of their own: 3.10 leaves the last one's link unset, and it may lead in circles.
	 */
	if (at->cframe_previous)
		plan_load(plan, CFRAME, CFRAME, at->cframe_previous);
	if (at->owned_by_loop) {
		plan_load_sized(plan, SIZE, FRAME, at->frame_owner, 1);
		plan_if(plan, FT_PLAN_ZERO, FT_PLAN_IF_EQUAL, SIZE, -at->owned_by_loop, NEXT_FRAME);
	}
	python_plan_code(plan, at);
	plan_marks(plan, at);
	plan_label(plan, NEXT_FRAME);
	plan_load(plan, FRAME, FRAME, at->frame_previous);
	plan_if_not_zero(plan, FRAME, EACH_FRAME);
}

static void plan_state(struct plan *plan, const struct python_offsets *at)
{
	plan_add(plan, OUR_STATE, STATE, 0);
	plan_keep(plan, STATE, 0, at->thread_id + sizeof(uint64_t));
	if (at->thread_cframe)
		plan_load(plan, CFRAME, STATE, at->thread_cframe);
	if (at->thread_frame)
		plan_load(plan, FRAME, STATE, at->thread_frame);
	else
		plan_load(plan, FRAME, CFRAME, at->cframe_frame);
	plan_if_zero(plan, FRAME, NEXT_STATE);
	plan_label(plan, SEARCHED);
	plan_found(plan, OUR_STATE, INTERPRETER);
	plan_if_zero(plan, STATE, NEXT_INTERPRETER);
	plan_frames(plan, at);
}

void python_write_plan(const struct interpreter *interpreter, struct plan *plan)
{
	const struct python *python = (const struct python *)interpreter;
	const struct python_offsets *at = &python->at;

	plan_add(plan, OBJECT, FT_PLAN_BIAS, (int64_t)python->runtime);
	if (at->running_thread)
		plan_keep(plan, OBJECT, at->running_thread,
			  at->gil_interpreter + sizeof(uint64_t) - at->running_thread);
	plan_load(plan, INTERPRETER, OBJECT, at->first_interpreter);

	plan_label(plan, EACH_INTERPRETER);
	plan_if_zero(plan, INTERPRETER, DONE);
	plan_load(plan, STATE, INTERPRETER, at->first_thread);
	plan_keep(plan, INTERPRETER, at->next_interpreter, sizeof(uint64_t));
	plan_add(plan, OUR_STATE, FT_PLAN_ZERO, 0);

	plan_label(plan, EACH_STATE);
	plan_if_zero(plan, STATE, SEARCHED);
	plan_peek(plan, OBJECT, STATE, at->thread_id);
	plan_if_this_thread(plan, OBJECT, OURS);
	plan_label(plan, NEXT_STATE);
	plan_peek(plan, STATE, STATE, at->thread_next);
	plan_go_to(plan, EACH_STATE);

	plan_label(plan, OURS);
	plan_state(plan, at);

	plan_label(plan, NEXT_INTERPRETER);
	plan_load(plan, INTERPRETER, INTERPRETER, at->next_interpreter);
	plan_go_to(plan, EACH_INTERPRETER);
	plan_label(plan, DONE);
}

/* An object that the interpreter was built with may be on a page that it has never touched. */
static uint64_t object_number(struct reader *reader, uint64_t object, int64_t member, size_t size)
{
	uint64_t number = 0;

	read_constant(reader, object + member, &number, size);
	return number;
}

/* A program that embeds Python may have had the loader move a type into its own data. */
static bool has_type(const struct python *python, struct script_thread *thread, uint64_t object,
		     uint64_t type, const char *name)
{
	uint64_t its = object_number(&thread->reader, object, python->at.object_type, sizeof(its));
	const struct code_range *owner;

	if (its == thread->bias + type)
		return true;
	owner = layout_owner(thread->reader.layout, its);
	return owner && streq(module_symbol_name(owner->module, its - owner->bias), name);
}

/* A byte of a file's name that was not UTF-8 is kept as one of U+DC80 to U+DCFF. */
static void put_character(struct strbuf *out, uint32_t code)
{
	int more = code < 0x80 || code >> 7 == 0xdc80 >> 7 ? 0
		   : code < 0x800			   ? 1
		   : code < 0x10000			   ? 2
							   : 3;

	strbuf_putc(out, (char)(more ? 0xff80 >> more | code >> 6 * more : code));
	while (more--)
		strbuf_putc(out, (char)(0x80 | (code >> 6 * more & 63)));
}

const char *python_read_text(const struct python *python, struct script_thread *thread,
			     uint64_t object)
{
	const struct python_offsets *at = &python->at;
	struct reader *reader = &thread->reader;
	uint64_t length = object_number(reader, object, at->text_length, sizeof(length));
	uint64_t state = object_number(reader, object, at->text_state, sizeof(uint32_t));
	uint64_t width = state / at->state_kind & 7;
	uint8_t data[MAX_TEXT_LENGTH * sizeof(uint32_t)];
	AUTO_STRBUF text = {};
	bool valid = has_type(python, thread, object, python->text_type, "PyUnicode_Type") &&
		     (state & at->state_compact) && (width == 1 || width == 2 || width == 4) &&
		     length <= MAX_TEXT_LENGTH &&
		     read_constant(
			     reader,
			     object + (state & at->state_ascii ? at->ascii_data : at->compact_data),
			     data, length * width);

	for (size_t i = 0; valid && i < length; i++) {
		uint32_t code = 0;

		memcpy(&code, data + i * width, width);
		valid = code && code <= (state & at->state_ascii ? 0x7f : 0x10ffff);
		put_character(&text, code);
	}
	reader->failed = false;
	return valid ? arena_strdup(thread->arena, strbuf_string(&text)) : NULL;
}

static uint32_t read_line(const struct python *python, struct script_thread *thread, uint64_t table,
			  int32_t first_line, int64_t offset)
{
	struct reader *reader = &thread->reader;
	uint64_t whole = object_number(reader, table, python->at.bytes_size, sizeof(whole));
	size_t size = MIN(whole, MAX_LINE_TABLE);
	AUTO_FREE uint8_t *bytes = must_realloc(NULL, size + 1, 1);
	/* In 3.9, a table that was cut would give its last line for all that follows. */
	bool valid = has_type(python, thread, table, python->bytes_type, "PyBytes_Type") &&
		     (size == whole || python->at.minor > 9) &&
		     read_constant(reader, table + python->at.bytes_data, bytes, size);

	reader->failed = false;
	return valid ? python_line((int)python->at.minor, bytes, size, first_line, offset) : 0;
}

/* In bytes from the start of its code. */
static int64_t read_offset(const struct python_offsets *at, struct reader *reader, uint64_t frame,
			   uint64_t code)
{
	if (at->code_instructions)
		return (int64_t)(read_word(reader, frame + at->frame_instruction) - code -
				 at->code_instructions);
	return (int64_t)(int32_t)read_number(reader, frame + at->frame_instruction,
					     sizeof(int32_t)) *
	       (at->minor == 9 ? 1 : CODE_UNIT);
}

/* Tracebacks leave out a frame that is still being set up, and those that only help a call. */
static bool has_begun(const struct python_offsets *at, struct reader *reader, uint64_t frame,
		      uint64_t code, int64_t offset)
{
	return !at->code_first_traceable ||
	       read_number(reader, frame + at->frame_owner, 1) ==
		       (uint64_t)at->owned_by_generator ||
	       offset >= (int64_t)read_number(reader, code + at->code_first_traceable,
					      sizeof(int32_t)) *
				 CODE_UNIT;
}

bool python_read_code(const struct python *python, struct script_thread *thread, uint64_t frame,
		      int64_t offset)
{
	const struct python_offsets *at = &python->at;
	struct reader *reader = &thread->reader;
	uint64_t code = read_word(reader, frame + at->frame_code) & ~REFERENCE_TAGS;
	uint64_t name = read_word(reader, code + at->code_name);
	uint64_t file = read_word(reader, code + at->code_file);
	uint64_t lines = read_word(reader, code + at->code_lines);
	int32_t first_line =
		(int32_t)read_number(reader, code + at->code_first_line, sizeof(int32_t));
	bool begun = has_begun(at, reader, frame, code, offset);
	struct script_frame result = {};

	if (!has_type(python, thread, code, python->code_type, "PyCode_Type") || reader->failed)
		return false;
	if (!begun)
		return true;
	result.function = python_read_text(python, thread, name);
	result.file = python_read_text(python, thread, file);
	result.line = result.file ? read_line(python, thread, lines, first_line, offset) : 0;
	return (result.function || result.file) && script_thread_add(thread, result);
}

static bool read_frame(const struct python *python, struct script_thread *thread, uint64_t frame)
{
	uint64_t code = read_word(&thread->reader, frame + python->at.frame_code) & ~REFERENCE_TAGS;

	return python_read_code(python, thread, frame,
				read_offset(&python->at, &thread->reader, frame, code));
}

static uint64_t read_top_frame(const struct python_offsets *at, struct reader *reader,
			       uint64_t state)
{
	return read_word(reader, at->thread_frame ? state + at->thread_frame
						  : read_word(reader, state + at->thread_cframe) +
							    at->cframe_frame);
}

static bool read_state(const struct python *python, struct script_thread *thread, uint64_t state)
{
	const struct python_offsets *at = &python->at;
	struct reader *reader = &thread->reader;
	uint64_t cframe = at->cframe_previous ? read_word(reader, state + at->thread_cframe) : 0;

	for (uint64_t frame = read_top_frame(at, reader, state); frame;
	     frame = read_word(reader, frame + at->frame_previous)) {
		if (at->owned_by_loop && read_number(reader, frame + at->frame_owner, 1) >=
						 (uint64_t)at->owned_by_loop) {
			script_thread_end_run(thread, frame);
			continue;
		}
		if (!read_frame(python, thread, frame))
			return false;
		/* Before 3.11, each frame has a call of the loop to itself. */
		if (at->minor <= 10 ||
		    (at->frame_is_entry && read_number(reader, frame + at->frame_is_entry, 1))) {
			script_thread_end_run(thread, cframe);
			cframe = cframe ? read_word(reader, cframe + at->cframe_previous) : 0;
		}
	}
	return !reader->failed;
}

static bool is_own_state(const struct python_offsets *at, struct script_thread *thread,
			 uint64_t state)
{
	return is_same_thread(read_word(&thread->reader, state + at->thread_id),
			      thread->regs->value[REGISTER_TLS]);
}

/* 0 if the thread has none in that interpreter. */
static uint64_t find_state(const struct python_offsets *at, struct script_thread *thread,
			   uint64_t interpreter)
{
	struct reader *reader = &thread->reader;
	uint64_t found;

	if (script_thread_found(thread, interpreter, &found))
		return found;
	for (uint64_t state = read_word(reader, interpreter + at->first_thread); state;
	     state = read_word(reader, state + at->thread_next)) {
		if (!is_own_state(at, thread, state))
			continue;
		found = state;
		/* A state for a new thread has no frames, and at first its creator's id. */
		if (read_top_frame(at, reader, state))
			break;
	}
	return found;
}

bool python_each_state(const struct python *python, struct script_thread *thread,
		       bool (*visit)(const struct python *, struct script_thread *, uint64_t state))
{
	const struct python_offsets *at = &python->at;
	struct reader *reader = &thread->reader;

	for (uint64_t interpreter =
		     read_word(reader, thread->bias + python->runtime + at->first_interpreter);
	     interpreter; interpreter = read_word(reader, interpreter + at->next_interpreter)) {
		uint64_t state = find_state(at, thread, interpreter);

		if (state && (!is_own_state(at, thread, state) ||
			      read_word(reader, state + at->thread_interpreter) != interpreter ||
			      !visit(python, thread, state)))
			return false;
	}
	return !reader->failed;
}

bool python_read_frames(const struct interpreter *interpreter, struct script_thread *thread)
{
	return python_each_state((const struct python *)interpreter, thread, read_state);
}
