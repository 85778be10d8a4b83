/*
 * The executor's globals point to the innermost frame. A frame has its caller, a function, and for
 * a function in PHP the operation that it last recorded, which has the line. The globals also point
 * to a jump buffer, which is on the stack of the one thread that runs PHP.
 *
 * A frame with no function and a generator for $this stands for a chain of `yield from`. That
 * generator is the outermost, and each leads to the next; the last is running, and is in the list.
 */
#include "runtime/php/php.h"

enum {
	FRAME = FT_PLAN_FREE,
	NEXT,
	GENERATOR,
	FUNCTION,
	OPERATION,
	OBJECT,
	SIZE
};

enum {
	EACH_FRAME,
	EACH_GENERATOR,
	DESCRIBE,
	NO_CLASS,
	DESCRIBED,
	DONE
};

static void plan_string(struct plan *plan, const struct php_offsets *at, int owner, int64_t member)
{
	plan_load(plan, OBJECT, owner, member);
	plan_keep(plan, OBJECT, 0, at->string_bytes);
	plan_load(plan, SIZE, OBJECT, at->string_length);
	plan_add(plan, OBJECT, OBJECT, at->string_bytes);
	plan_keep_text(plan, OBJECT, SIZE);
}

static void plan_function(struct plan *plan, const struct php_offsets *at)
{
	plan_keep(plan, FRAME, 0, at->frame_size);
	plan_load(plan, FUNCTION, FRAME, at->frame_function);
	plan_load(plan, OPERATION, FRAME, at->frame_operation);
	plan_if(plan, FUNCTION, FT_PLAN_IF_SEEN, OPERATION, 0, DESCRIBED);
	plan_string(plan, at, FUNCTION, at->function_name);
	plan_load(plan, OBJECT, FUNCTION, at->function_class);
	plan_if_zero(plan, OBJECT, NO_CLASS);
	plan_string(plan, at, OBJECT, at->class_name);
	plan_label(plan, NO_CLASS);
	plan_load_sized(plan, SIZE, FUNCTION, at->function_type, 1);
	plan_if(plan, SIZE, FT_PLAN_IF_EQUAL, FT_PLAN_ZERO, at->type_internal, DESCRIBED);
	plan_keep(plan, FUNCTION, 0, at->function_file);
	plan_string(plan, at, FUNCTION, at->function_file);
	plan_keep(plan, OPERATION, 0, at->operation_size);
	plan_load_sized(plan, SIZE, OPERATION, at->operation_line, sizeof(uint32_t));
	plan_mark(plan, SIZE);
	plan_label(plan, DESCRIBED);
}

void php_write_plan(const struct interpreter *interpreter, struct plan *plan)
{
	const struct php *php = (const struct php *)interpreter;
	const struct php_offsets *at = &php->at;

	plan_load(plan, OBJECT, FT_PLAN_BIAS, (int64_t)php->globals + at->bailout);
	plan_unless_in_stack(plan, OBJECT, DONE);
	plan_load(plan, NEXT, FT_PLAN_BIAS, (int64_t)php->globals + at->current_frame);

	plan_label(plan, EACH_FRAME);
	plan_if_zero(plan, NEXT, DONE);
	plan_add(plan, FRAME, NEXT, 0);
	plan_load(plan, NEXT, FRAME, at->frame_previous);
	plan_load(plan, FUNCTION, FRAME, at->frame_function);
	plan_if_not_zero(plan, FUNCTION, DESCRIBE);
	plan_load_sized(plan, SIZE, FRAME, at->frame_flags, 1);
	plan_if(plan, SIZE, FT_PLAN_IF_UNEQUAL, FT_PLAN_ZERO, at->this_is_object, EACH_FRAME);
	plan_load(plan, GENERATOR, FRAME, at->frame_this);

	plan_label(plan, EACH_GENERATOR);
	plan_load(plan, FRAME, GENERATOR, at->generator_frame);
	plan_load(plan, GENERATOR, GENERATOR, at->generator_inner);
	plan_if_zero(plan, GENERATOR, EACH_FRAME);

	plan_label(plan, DESCRIBE);
	plan_function(plan, at);
	plan_if_zero(plan, GENERATOR, EACH_FRAME);
	plan_go_to(plan, EACH_GENERATOR);
	plan_label(plan, DONE);
}

/* Up to its first NUL, which follows the name of an anonymous class. NULL if it cannot be read. */
static const char *read_name(const struct php_offsets *at, struct script_thread *thread,
			     uint64_t pointer)
{
	struct reader *reader = &thread->reader;
	uint64_t string = read_word(reader, pointer);
	int64_t type = (int64_t)read_number(reader, string + at->string_type, 1) & at->type_mask;
	uint64_t length = read_word(reader, string + at->string_length);
	char text[MAX_READ_TEXT];
	bool valid = type == at->type_string && length && length <= sizeof(text) &&
		     read_bytes(reader, string + at->string_bytes, text, length) && *text;

	reader->failed = false;
	return valid ? arena_copy(thread->arena, text, strnlen(text, length)) : NULL;
}

/* The operation that a frame is at, or 0. One that has not yet recorded any has what it found. */
static uint64_t read_operation(const struct php_offsets *at, struct reader *reader, uint64_t frame)
{
	uint64_t function = read_word(reader, frame + at->frame_function);
	uint64_t operation = read_word(reader, frame + at->frame_operation), offset, count;

	if (!function ||
	    read_number(reader, function + at->function_type, 1) == (uint64_t)at->type_internal)
		return 0;
	offset = operation - read_word(reader, function + at->function_operations);
	count = read_number(reader, function + at->function_operation_count, sizeof(uint32_t));
	return offset % at->operation_size == 0 && offset / at->operation_size < count ? operation
										       : 0;
}

/* The code of a file has no name, and a traceback calls it by what brought it in. */
static const char *name_of_code(const struct php_offsets *at, struct reader *reader, uint64_t frame)
{
	const struct {
		int64_t detail;
		const char *name;
	} kinds[] = {
		{ at->is_eval, "eval" },
		{ at->is_include, "include" },
		{ at->is_include_once, "include_once" },
		{ at->is_require, "require" },
		{ at->is_require_once, "require_once" },
	};
	uint64_t caller = read_word(reader, frame + at->frame_previous);
	uint64_t operation = caller ? read_operation(at, reader, caller) : 0, detail = 0;

	if (operation &&
	    read_number(reader, operation + at->operation_code, 1) == (uint64_t)at->code_include)
		detail = read_number(reader, operation + at->operation_detail, sizeof(uint32_t));
	array_for_each(kind, kinds)
		if ((uint64_t)kind->detail == detail)
			return kind->name;
	return reader->failed ? NULL : "{main}";
}

static const char *name_of_function(const struct php_offsets *at, struct script_thread *thread,
				    uint64_t frame, uint64_t function)
{
	struct reader *reader = &thread->reader;
	bool has_this =
		read_number(reader, frame + at->frame_flags, 1) == (uint64_t)at->this_is_object;
	uint64_t class = read_word(reader, function + at->function_class);
	const char *name = read_name(at, thread, function + at->function_name), *class_name;

	if (!name || !class)
		return name;
	class_name = read_name(at, thread, class + at->class_name);
	return class_name ? arena_printf(thread->arena, "%s%s%s", class_name,
					 has_this ? "->" : "::", name)
			  : NULL;
}

static bool read_frame(const struct php_offsets *at, struct script_thread *thread, uint64_t frame)
{
	struct reader *reader = &thread->reader;
	uint64_t function = read_word(reader, frame + at->frame_function);
	int64_t type = (int64_t)read_number(reader, function + at->function_type, 1);
	bool named = read_word(reader, function + at->function_name);
	uint64_t operation = read_operation(at, reader, frame);
	struct script_frame result = {};

	if (reader->failed ||
	    (type != at->type_internal && type != at->type_user && type != at->type_eval))
		return false;
	if (type == at->type_internal && !named)
		return true;
	if (type != at->type_internal)
		result.file = read_name(at, thread, function + at->function_file);
	if (result.file && operation)
		result.line = read_number(reader, operation + at->operation_line, sizeof(uint32_t));
	reader->failed = false;
	if (named)
		result.function = name_of_function(at, thread, frame, function);
	else if (result.file)
		result.function = name_of_code(at, reader, frame);
	reader->failed = false;
	return (result.function || result.file) && script_thread_add(thread, result);
}

static bool read_generators(const struct php_offsets *at, struct script_thread *thread,
			    uint64_t generator)
{
	struct reader *reader = &thread->reader;
	AUTO_VEC VEC(uint64_t) frames = {};

	for (uint64_t inner; (inner = read_word(reader, generator + at->generator_inner));
	     generator = inner)
		vec_push(&frames, read_word(reader, generator + at->generator_frame));
	while (frames.count)
		if (!read_frame(at, thread, frames.items[--frames.count]))
			return false;
	return true;
}

bool php_read_frames(const struct interpreter *interpreter, struct script_thread *thread)
{
	const struct php *php = (const struct php *)interpreter;
	const struct php_offsets *at = &php->at;
	struct reader *reader = &thread->reader;
	uint64_t globals = thread->bias + php->globals;

	if (!script_thread_has_in_stack(thread, read_word(reader, globals + at->bailout)))
		return !reader->failed;
	for (uint64_t frame = read_word(reader, globals + at->current_frame); frame;
	     frame = read_word(reader, frame + at->frame_previous)) {
		uint64_t function = read_word(reader, frame + at->frame_function);
		int64_t flags =
			(int64_t)read_number(reader, frame + at->frame_flags, sizeof(uint32_t));

		if (!function) {
			if ((uint8_t)flags == at->this_is_object &&
			    !read_generators(at, thread, read_word(reader, frame + at->frame_this)))
				return false;
		} else if (!read_frame(at, thread, frame)) {
			return false;
		} else if (flags & at->frame_ends_loop &&
			   read_number(reader, function + at->function_type, 1) !=
				   (uint64_t)at->type_internal) {
			script_thread_end_run(thread, 0);
		}
	}
	return !reader->failed;
}
