/*
 * An interpreter has a chain of stacks, each an array of contexts. A context is a block, a loop or
 * a call, and has the statement that was running when it began. The frames are those that caller()
 * gives: a sub, a format or an eval, at the statement that the next such context inwards has.
 *
 * Each thread has its own interpreter, as its value of a pthread key. An interpreter that is
 * running points to a jump buffer on its thread's stack, which proves whose it is. With a C library
 * whose keys are elsewhere, only the first interpreter is found.
 */
#include "runtime/perl/perl.h"

/* glibc keeps keys in blocks. Each has a serial number, and then its value. */
#define THREAD_KEY_BLOCK_BITS 5
#define THREAD_KEY_SIZE 16
#define THREAD_KEY_VALUE 8
/* The array of pointers to those comes just after the first block, which is how it is known. */
#define THREAD_KEY_BLOCK_SIZE (THREAD_KEY_SIZE << THREAD_KEY_BLOCK_BITS)

enum {
	NEXT_PLACE_FOR_KEYS,
	HAS_KEYS,
	HAS_INTERPRETER,
	FIRST_INTERPRETER,
	EACH_FRAME,
	PLACE_KEPT,
	EACH_CONTEXT,
	NEXT_STACK,
	NAME,
	NAMED,
	DONE
};

/* Leaves the address of the array of blocks in PERL_BODY. */
static void plan_key_blocks(const struct runtime_arch *arch, struct plan *plan)
{
	plan_add(plan, PERL_BODY, FT_PLAN_TLS, arch->last_key_blocks + THREAD_KEY_SIZE);
	plan_label(plan, NEXT_PLACE_FOR_KEYS);
	plan_add(plan, PERL_BODY, PERL_BODY, -THREAD_KEY_SIZE);
	plan_if(plan, PERL_BODY, FT_PLAN_IF_EQUAL, FT_PLAN_TLS, arch->first_key_blocks, HAS_KEYS);
	plan_peek(plan, PERL_OBJECT, PERL_BODY, 0);
	plan_if(plan, PERL_BODY, FT_PLAN_IF_UNEQUAL, PERL_OBJECT, THREAD_KEY_BLOCK_SIZE,
		NEXT_PLACE_FOR_KEYS);
	plan_label(plan, HAS_KEYS);
}

static void plan_interpreter(const struct perl *perl, struct plan *plan)
{
	if (perl->has_threads) {
		plan_load_sized(plan, PERL_KEY, FT_PLAN_BIAS, (int64_t)perl->thread_key,
				sizeof(uint32_t));
		plan_shift_right(plan, PERL_NUMBER, PERL_KEY, THREAD_KEY_BLOCK_BITS);
		plan_key_blocks(perl->interpreter.arch, plan);
		plan_element(plan, PERL_OBJECT, PERL_BODY, PERL_NUMBER, sizeof(uint64_t), 0);
		plan_peek(plan, PERL_OBJECT, PERL_OBJECT, 0);
		plan_and(plan, PERL_NUMBER, PERL_KEY, (1 << THREAD_KEY_BLOCK_BITS) - 1);
		plan_element(plan, PERL_OBJECT, PERL_OBJECT, PERL_NUMBER, THREAD_KEY_SIZE,
			     THREAD_KEY_VALUE);
		plan_peek(plan, PERL_INTERPRETER, PERL_OBJECT, 0);
		plan_found(plan, PERL_INTERPRETER, FT_PLAN_BIAS);
		plan_load(plan, PERL_BODY, FT_PLAN_BIAS, (int64_t)perl->first_interpreter);
		plan_load(plan, PERL_OBJECT, PERL_INTERPRETER, perl->at.jump_buffer);
		plan_unless_in_stack(plan, PERL_OBJECT, FIRST_INTERPRETER);
		plan_go_to(plan, HAS_INTERPRETER);
		plan_label(plan, FIRST_INTERPRETER);
	}
	plan_add(plan, PERL_INTERPRETER, perl->has_threads ? PERL_BODY : FT_PLAN_BIAS, 0);
	plan_load(plan, PERL_OBJECT, PERL_INTERPRETER, perl->at.jump_buffer);
	plan_unless_in_stack(plan, PERL_OBJECT, DONE);
	plan_label(plan, HAS_INTERPRETER);
}

void perl_write_plan(const struct interpreter *interpreter, struct plan *plan)
{
	const struct perl *perl = (const struct perl *)interpreter;
	const struct perl_offsets *at = &perl->at;

	plan_interpreter(perl, plan);
	plan_load(plan, PERL_STATEMENT, PERL_INTERPRETER, at->current_statement);
	plan_load(plan, PERL_RUNNING, PERL_INTERPRETER, at->current_op);
	plan_load(plan, PERL_STACK, PERL_INTERPRETER, at->current_stack);

	plan_label(plan, EACH_FRAME);
	plan_if(plan, PERL_STATEMENT, FT_PLAN_IF_SEEN, PERL_RETURN, 0, PLACE_KEPT);
	perl_plan_file(perl, plan);
	perl_plan_line(at, plan);
	plan_label(plan, PLACE_KEPT);
	plan_add(plan, PERL_RUNNING, FT_PLAN_ZERO, 0);

	plan_label(plan, EACH_CONTEXT);
	plan_if_zero(plan, PERL_CONTEXTS_LEFT, NEXT_STACK);
	plan_add(plan, PERL_CONTEXTS_LEFT, PERL_CONTEXTS_LEFT, -1);
	plan_add(plan, PERL_CONTEXT, PERL_CONTEXT, -at->context_size);
	plan_load_sized(plan, PERL_NUMBER, PERL_CONTEXT, at->context_kind, 1);
	plan_and(plan, PERL_NUMBER, PERL_NUMBER, at->kind_mask);
	plan_if(plan, PERL_NUMBER, FT_PLAN_IF_EQUAL, FT_PLAN_ZERO, at->kind_sub, NAME);
	plan_if(plan, PERL_NUMBER, FT_PLAN_IF_EQUAL, FT_PLAN_ZERO, at->kind_eval, NAMED);
	plan_if(plan, PERL_NUMBER, FT_PLAN_IF_UNEQUAL, FT_PLAN_ZERO, at->kind_format, EACH_CONTEXT);
	plan_label(plan, NAME);
	plan_load(plan, PERL_SUB, PERL_CONTEXT, at->context_sub);
	plan_if(plan, PERL_SUB, FT_PLAN_IF_SEEN, FT_PLAN_ZERO, 0, NAMED);
	perl_plan_sub_name(at, plan);
	plan_label(plan, NAMED);
	plan_load(plan, PERL_STATEMENT, PERL_CONTEXT, at->context_statement);
	plan_load(plan, PERL_RETURN, PERL_CONTEXT, at->context_return);
	plan_go_to(plan, EACH_FRAME);

	plan_label(plan, NEXT_STACK);
	plan_if_zero(plan, PERL_STACK, DONE);
	plan_load_sized(plan, PERL_NUMBER, PERL_STACK, at->stack_top, sizeof(uint32_t));
	plan_add(plan, PERL_NUMBER, PERL_NUMBER, 1);
	plan_and(plan, PERL_CONTEXTS_LEFT, PERL_NUMBER, UINT32_MAX);
	plan_load(plan, PERL_CONTEXT, PERL_STACK, at->stack_contexts);
	plan_element(plan, PERL_CONTEXT, PERL_CONTEXT, PERL_CONTEXTS_LEFT, at->context_size, 0);
	plan_load(plan, PERL_STACK, PERL_STACK, at->stack_previous);
	plan_go_to(plan, EACH_CONTEXT);
	plan_label(plan, DONE);
}

struct perl_walk {
	const struct perl *perl;
	struct script_thread *thread;
	struct perl_place place; /* of the next frame */
	struct perl_loops loops;
	uint64_t inner_loop; /* if that frame is in a block that a sort or a pattern has called */
	uint64_t ended_loop; /* that of the last frame, if it is in this stack and ended its run */
	bool past_first_context;
};

static uint64_t find_key_blocks(const struct runtime_arch *arch, const struct script_thread *thread)
{
	uint64_t pointer = thread->regs->value[REGISTER_TLS];
	int offset = arch->last_key_blocks;

	for (; offset > arch->first_key_blocks; offset -= THREAD_KEY_SIZE) {
		struct reader reader = thread->reader;

		if (read_word(&reader, pointer + offset) + THREAD_KEY_BLOCK_SIZE ==
		    pointer + offset)
			break;
	}
	return pointer + offset;
}

static uint64_t interpreter_of_thread(const struct perl *perl, struct script_thread *thread)
{
	struct reader reader = thread->reader;
	uint64_t found, key, block;

	if (script_thread_found(thread, thread->bias, &found))
		return found;
	key = read_number(&reader, thread->bias + perl->thread_key, sizeof(uint32_t));
	block = read_word(&reader, find_key_blocks(perl->interpreter.arch, thread) +
					   (key >> THREAD_KEY_BLOCK_BITS) * sizeof(uint64_t));
	return read_word(&reader, block + key % (1 << THREAD_KEY_BLOCK_BITS) * THREAD_KEY_SIZE +
					  THREAD_KEY_VALUE);
}

static bool runs_here(const struct perl *perl, struct script_thread *thread, uint64_t interpreter)
{
	return script_thread_has_in_stack(
		thread, read_word(&thread->reader, interpreter + perl->at.jump_buffer));
}

static struct script_frame frame_at_place(const struct perl_walk *walk, const char *function)
{
	const char *file = perl_read_file(walk->perl, walk->thread, walk->place.statement);

	return (struct script_frame){
		.function = function,
		.file = file,
		.line = file ? perl_read_line(&walk->perl->at, &walk->thread->reader, walk->place)
			     : 0,
	};
}

static bool read_context(struct perl_walk *walk, uint64_t context)
{
	const struct perl_offsets *at = &walk->perl->at;
	struct script_thread *thread = walk->thread;
	struct reader *reader = &thread->reader;
	int64_t flags = (int64_t)read_number(reader, context + at->context_kind, 1);
	int64_t kind = flags & at->kind_mask;
	bool is_eval = kind == at->kind_eval, is_first = !walk->past_first_context;
	struct script_frame frame;
	struct perl_place caller = {};
	uint64_t sub;

	walk->past_first_context = true;
	if (kind == at->kind_sort || (kind == at->kind_sub && flags & at->sub_is_fake)) {
		/* A call that ends such a block has nowhere to return to either. */
		walk->inner_loop = walk->ended_loop ?: perl_next_loop(&walk->loops);
		return !reader->failed;
	}
	if (is_eval ? flags & at->eval_is_try : kind != at->kind_sub && kind != at->kind_format)
		return !reader->failed;
	caller.statement = read_word(reader, context + at->context_statement);
	caller.return_to = read_word(reader, context + at->context_return);
	sub = is_eval ? 0 : read_word(reader, context + at->context_sub);
	if (reader->failed)
		return false;
	/* Until a call's first statement, and after its last, the context may be half filled. */
	if (thread->is_sample && is_first && caller.statement == walk->place.statement)
		return true;
	frame = frame_at_place(walk, is_eval ? "(eval)" : perl_read_sub_name(at, thread, sub));
	if ((!frame.function && !frame.file) || !script_thread_add(thread, frame))
		return false;
	if (walk->inner_loop)
		script_thread_end_run(thread, walk->inner_loop);
	walk->inner_loop = walk->ended_loop = 0;
	/* What C calls has nowhere to return to. The block that guards such a call runs nothing. */
	if (!caller.return_to && !(is_eval && flags & at->eval_is_block)) {
		walk->ended_loop = perl_next_loop(&walk->loops);
		script_thread_end_run(thread, walk->ended_loop);
	}
	walk->place = caller;
	return true;
}

static bool read_stacks(struct perl_walk *walk, uint64_t stack)
{
	const struct perl_offsets *at = &walk->perl->at;
	struct reader *reader = &walk->thread->reader;

	for (; stack; stack = read_word(reader, stack + at->stack_previous)) {
		uint64_t contexts = read_word(reader, stack + at->stack_contexts);
		uint32_t count = read_number(reader, stack + at->stack_top, sizeof(uint32_t)) + 1;

		walk->ended_loop = 0;
		while (count--)
			if (!read_context(walk, contexts + count * at->context_size))
				return false;
	}
	return !reader->failed;
}

bool perl_read_frames(const struct interpreter *interpreter, struct script_thread *thread)
{
	const struct perl *perl = (const struct perl *)interpreter;
	struct perl_walk walk = { .perl = perl, .thread = thread };
	struct reader *reader = &thread->reader;
	uint64_t first = thread->bias, own = 0;
	struct script_frame outermost;

	if (perl->has_threads) {
		own = interpreter_of_thread(perl, thread);
		own = runs_here(perl, thread, own) ? own : 0;
		reader->failed = false;
		first = read_word(reader, thread->bias + perl->first_interpreter);
		if (!first)
			return !reader->failed;
	}
	if (!own && !runs_here(perl, thread, own = first))
		return !reader->failed;
	walk.loops =
		(struct perl_loops){ .at = &perl->at,
				     .thread = thread,
				     .jump_buffer = read_word(reader, own + perl->at.jump_buffer) };
	walk.place.statement = read_word(reader, own + perl->at.current_statement);
	walk.place.running = read_word(reader, own + perl->at.current_op);
	if (!read_stacks(&walk, read_word(reader, own + perl->at.current_stack)))
		return false;
	/* Another thread does not run the main program, and neither does an END block's caller. */
	if (own != first)
		return true;
	outermost = frame_at_place(&walk, "main");
	if (!outermost.line)
		return outermost.file;
	if (!script_thread_add(thread, outermost))
		return false;
	script_thread_end_run(thread, walk.inner_loop ?: perl_next_loop(&walk.loops));
	return true;
}
