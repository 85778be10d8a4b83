/*
 * An execution context has a stack of words. Its control frames are an array at the far end of
 * that, which grows downwards. A frame of Ruby code has a pc and an instruction sequence, whose
 * body has the names. A frame of a C method has neither, and its environment says which method it
 * is.
 */
#include "runtime/ruby/ruby.h"

/* An environment pointer is to its flags, and this is where its method is. */
#define ENVIRONMENT_METHOD (-2 * (int64_t)sizeof(uint64_t))
#define INTERNAL_TYPE_MASK 0x0f
#define WORD_SHIFT 3

static void plan_code(const struct ruby_offsets *at, struct plan *plan)
{
	int at_start = plan_new_label(plan);

	plan_load(plan, RUBY_BODY, RUBY_FRAME, at->frame_code);
	plan_keep(plan, RUBY_BODY, 0, sizeof(uint64_t));
	plan_load(plan, RUBY_BODY, RUBY_BODY, at->code_body);
	plan_keep(plan, RUBY_BODY, 0, at->body_ranks);
	plan_load(plan, RUBY_OBJECT, RUBY_BODY, at->body_instructions);
	plan_compute(plan, RUBY_POSITION, RUBY_POSITION, FT_PLAN_SUBTRACT, RUBY_OBJECT, 0);
	plan_shift_right(plan, RUBY_POSITION, RUBY_POSITION, WORD_SHIFT);
	plan_mark(plan, RUBY_POSITION);
	plan_if_zero(plan, RUBY_POSITION, at_start);
	plan_add(plan, RUBY_POSITION, RUBY_POSITION, -1);
	plan_label(plan, at_start);
	ruby_plan_line(at, plan);
	plan_load(plan, RUBY_OBJECT, RUBY_BODY, at->body_label);
	ruby_plan_string(at, plan);
	plan_load(plan, RUBY_OBJECT, RUBY_BODY, at->body_path);
	ruby_plan_path(at, plan);
}

static void plan_method(const struct ruby_offsets *at, struct plan *plan, int done)
{
	plan_load(plan, RUBY_OBJECT, RUBY_OBJECT, ENVIRONMENT_METHOD);
	plan_if(plan, RUBY_OBJECT, FT_PLAN_IF_SEEN, FT_PLAN_ZERO, 0, done);
	plan_keep(plan, RUBY_OBJECT, 0, sizeof(uint64_t));
	plan_load(plan, RUBY_OBJECT, RUBY_OBJECT, at->method_definition);
	plan_load(plan, RUBY_OBJECT, RUBY_OBJECT, at->definition_id);
	ruby_plan_symbol(at, plan);
}

void ruby_write_plan(const struct interpreter *interpreter, struct plan *plan)
{
	const struct ruby *ruby = (const struct ruby *)interpreter;
	const struct ruby_offsets *at = &ruby->at;
	int each_frame = plan_new_label(plan), method = plan_new_label(plan);
	int next_frame = plan_new_label(plan), done = plan_new_label(plan);

	ruby_plan_context(ruby, plan, done);
	ruby_plan_pages(ruby, plan);
	plan_load(plan, RUBY_FRAME, RUBY_CONTEXT, at->context_frame);
	plan_load(plan, RUBY_OBJECT, RUBY_CONTEXT, at->context_stack);
	plan_load(plan, RUBY_SIZE, RUBY_CONTEXT, at->context_stack_words);
	plan_element(plan, RUBY_LAST_FRAME, RUBY_OBJECT, RUBY_SIZE, sizeof(uint64_t),
		     -at->frame_size);

	plan_label(plan, each_frame);
	plan_load(plan, RUBY_POSITION, RUBY_FRAME, at->frame_pc);
	plan_load(plan, RUBY_OBJECT, RUBY_FRAME, at->frame_environment);
	plan_load(plan, RUBY_INDEX, RUBY_OBJECT, 0);
	plan_and(plan, RUBY_INDEX, RUBY_INDEX, at->frame_kind_mask);
	plan_if(plan, RUBY_INDEX, FT_PLAN_IF_EQUAL, FT_PLAN_ZERO, at->frame_kind_c, method);
	plan_if_zero(plan, RUBY_POSITION, next_frame);
	plan_if(plan, RUBY_POSITION, FT_PLAN_IF_SEEN, FT_PLAN_ZERO, 0, next_frame);
	plan_code(at, plan);
	plan_go_to(plan, next_frame);
	plan_label(plan, method);
	plan_method(at, plan, next_frame);
	plan_label(plan, next_frame);
	plan_add(plan, RUBY_FRAME, RUBY_FRAME, at->frame_size);
	plan_if(plan, RUBY_FRAME, FT_PLAN_IF_BELOW, RUBY_LAST_FRAME, 0, each_frame);
	plan_label(plan, done);
}

/* Whether an object is one of the VM's own, of that type. */
static bool is_internal(const struct ruby_offsets *at, struct reader *reader, uint64_t object,
			int64_t type)
{
	int64_t flags = (int64_t)read_word(reader, object);

	return (flags & at->type_mask) == at->type_internal &&
	       (flags >> at->internal_shift & INTERNAL_TYPE_MASK) == type;
}

static bool read_method(const struct ruby *ruby, struct script_thread *thread, uint64_t environment)
{
	const struct ruby_offsets *at = &ruby->at;
	struct reader *reader = &thread->reader;
	uint64_t method = read_word(reader, environment + ENVIRONMENT_METHOD);
	uint64_t definition = read_word(reader, method + at->method_definition);
	uint64_t id = read_word(reader, definition + at->definition_id);

	return is_internal(at, reader, method, at->internal_method) &&
	       script_thread_add(thread, (struct script_frame){
						 .function = ruby_read_symbol(ruby, thread, id) });
}

static bool read_code(const struct ruby_offsets *at, struct script_thread *thread, uint64_t frame,
		      uint64_t pc)
{
	struct reader *reader = &thread->reader;
	uint64_t code = read_word(reader, frame + at->frame_code);
	uint64_t body = read_word(reader, code + at->code_body);
	uint64_t words = read_number(reader, body + at->body_words, sizeof(uint32_t));
	uint64_t position = (pc - read_word(reader, body + at->body_instructions)) >> WORD_SHIFT;
	struct script_frame result = {};

	if (!is_internal(at, reader, code, at->internal_code))
		return false;
	result.function = ruby_read_string(at, thread, read_word(reader, body + at->body_label));
	result.file = ruby_read_path(at, thread, read_word(reader, body + at->body_path));
	/* The pc is past the instruction that is running. Compiled code may not have set it yet. */
	if (result.file && position <= words)
		result.line = ruby_read_line(at, reader, body, position ? position - 1 : 0);
	return (result.function || result.file) && script_thread_add(thread, result);
}

/* As in Ruby's own backtraces, the C methods from `first` on have the place that called them. */
static void place_methods(script_frame_vec *frames, size_t first)
{
	const struct script_frame *caller = vec_last(frames);

	for (struct script_frame *method = frames->items + first; method < caller; method++) {
		method->file = caller->file;
		method->line = caller->line;
	}
}

bool ruby_read_frames(const struct interpreter *interpreter, struct script_thread *thread)
{
	const struct ruby *ruby = (const struct ruby *)interpreter;
	const struct ruby_offsets *at = &ruby->at;
	struct reader *reader = &thread->reader;
	uint64_t context = ruby_find_context(ruby, thread), stack, frame, last;
	size_t unplaced = 0;

	if (!context)
		return !reader->failed;
	stack = read_word(reader, context + at->context_stack);
	frame = read_word(reader, context + at->context_frame);
	/* The outermost frame runs nothing. */
	last = stack + read_word(reader, context + at->context_stack_words) * sizeof(uint64_t) -
	       at->frame_size;
	if (frame < stack || frame > last || (last - frame) % at->frame_size)
		return false;
	for (; frame < last && !reader->failed; frame += at->frame_size) {
		uint64_t pc = read_word(reader, frame + at->frame_pc);
		uint64_t environment = read_word(reader, frame + at->frame_environment);
		int64_t flags = (int64_t)read_word(reader, environment);

		if ((flags & at->frame_kind_mask) == at->frame_kind_c) {
			if (!read_method(ruby, thread, environment))
				return false;
		} else if (pc) {
			if (!read_code(at, thread, frame, pc))
				return false;
			place_methods(&thread->frames, unplaced);
			unplaced = thread->frames.count;
			if (flags & at->frame_ends_loop)
				script_thread_end_run(thread, 0);
		}
	}
	return !reader->failed;
}
