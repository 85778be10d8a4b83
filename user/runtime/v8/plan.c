/*
 * V8's frames are on the native stack, in a chain of frame pointers. The plan follows that, and
 * keeps each frame's function and code. A line takes a script's source, which is long, and so last.
 */
#include "runtime/v8/v8.h"

/* A frame like one before costs 1. The limit, a power of two, leaves steps for the sources. */
#define COST_OF_NEW_FRAME 7
#define MAX_COST 2048
#define MAX_FRAME_SIZE (1 << 20)
#define MAX_SEARCHED_STACK (64 << 10)
#define MAX_LINK_DISTANCE 4096	    /* from a saved frame pointer to its frame, in a search */
#define MAX_GUESSED_CODE (16 << 10) /* how far into its code a mere word of the stack may lead */
#define MAX_ARRAY_LENGTH (1 << 24)  /* `undefined` seems to have more */
#define CODE_OBJECT_SIZE 64
#define PENDING_STRINGS 6

enum {
	FRAME = FT_PLAN_FREE,
	PC,
	BELOW,	 /* the frame before */
	MARKER,	 /* of that frame */
	GUESSES, /* how many more places to try for code that has no frame */
	REACH,	 /* how far before PC its code may start */
	COST,
	SLOT,
	SEARCHED,
	SEARCH_END,
	CHAIN_START,
	CHAIN_END,
	OBJECT,
	TYPE,
	SIZE,
	CODE,
	DATA,
	LIMIT,
	SHARED,
	CODES_SHARED,
	NEEDS_BYTECODE,
	INLINED,
	INLINED_LEFT,
	SCRIPT,
	SCRIPT_COUNT,
	PENDING,			     /* and the next few: a stack of strings to keep */
	SCRIPTS = PENDING + PENDING_STRINGS, /* and the next few: a queue */
};

enum {
	EACH_FRAME,
	NEXT_FRAME,
	HAS_GUESS,
	CALLER,
	TYPED_FRAME,
	AFTER_STUB,
	ENTRY_FRAME,
	LOST,
	NEXT_WORD,
	END_OF_SEARCH,
	POSITIONS,
	FIND_CODE,
	BUILT_IN,
	EACH_PLACE,
	OPTIMISED,
	MAGLEV,
	EACH_FUNCTION,
	NEXT_FUNCTION,
	NEXT_INLINED,
	NAMES,
	ITS_SCRIPT,
	EACH_STRING,
	THIS_STRING,
	FIRST_PART,
	CHARACTERS,
	SOURCES,
	THIS_SOURCE,
	FLAT_SOURCE,
	DONE,
};

static void plan_if_is(struct plan *plan, int value, enum ft_plan_operation test, int64_t number,
		       int label)
{
	plan_if(plan, value, test, FT_PLAN_ZERO, number, label);
}

static void plan_set(struct plan *plan, int to, int64_t number)
{
	plan_add(plan, to, FT_PLAN_ZERO, number);
}

static void plan_unless_object(struct plan *plan, int value, int label)
{
	plan_and(plan, TYPE, value, V8_TAG_MASK);
	plan_if_is(plan, TYPE, FT_PLAN_IF_UNEQUAL, V8_TAG, label);
}

/* Goes to the label unless the register has an object, and else sets TYPE. */
static void plan_type(struct plan *plan, int value, int label)
{
	plan_unless_object(plan, value, label);
	plan_load(plan, TYPE, value, V8_MAP);
	plan_load_sized(plan, TYPE, TYPE, V8_MAP_TYPE, sizeof(uint16_t));
}

static void plan_unless_type(struct plan *plan, int value, int type, int label)
{
	plan_type(plan, value, label);
	plan_if_is(plan, TYPE, FT_PLAN_IF_UNEQUAL, type, label);
}

static void plan_smi(struct plan *plan, int to, int base, int64_t offset)
{
	plan_load_sized(plan, to, base, offset + (int64_t)sizeof(int32_t), sizeof(int32_t));
}

/* Keeps the array that an object points to, and leaves it in OBJECT. Its items are at `data`. */
static void plan_array(struct plan *plan, int base, int64_t offset, int64_t data, int64_t item_size)
{
	int done = plan_new_label(plan);

	plan_load(plan, OBJECT, base, offset);
	plan_type(plan, OBJECT, done);
	plan_smi(plan, SIZE, OBJECT, V8_ARRAY_LENGTH);
	plan_and(plan, TYPE, SIZE, -MAX_ARRAY_LENGTH);
	plan_if_not_zero(plan, TYPE, done);
	if (item_size > 1)
		plan_multiply(plan, SIZE, SIZE, item_size);
	plan_keep_counted(plan, OBJECT, SIZE, data, V8_MAX_TABLE + data);
	plan_label(plan, done);
}

static void plan_bytes(struct plan *plan, int base, int64_t offset)
{
	plan_array(plan, base, offset, V8_ARRAY_DATA, 1);
}

static int64_t item(int64_t index)
{
	return V8_ARRAY_DATA + index * V8_WORD;
}

/* Moves each of `count` registers to the next. The last is lost. */
static void plan_shift_up(struct plan *plan, int first, int count)
{
	for (int i = count - 1; i > 0; i--)
		plan_add(plan, first + i, first + i - 1, 0);
}

static void plan_push_string(struct plan *plan, int base, int64_t offset)
{
	plan_shift_up(plan, PENDING, PENDING_STRINGS);
	plan_load(plan, PENDING, base, offset);
}

/* Sets TYPE, and SIZE in bytes. Goes to the label unless OBJECT is a string. */
static void plan_string(struct plan *plan, int label)
{
	int has_size = plan_new_label(plan);

	plan_type(plan, OBJECT, label);
	plan_and(plan, SIZE, TYPE, -V8_NOT_STRING);
	plan_if_not_zero(plan, SIZE, label);
	plan_load_sized(plan, SIZE, OBJECT, V8_STRING_LENGTH, sizeof(uint32_t));
	plan_and(plan, LIMIT, TYPE, V8_ONE_BYTE);
	plan_if_not_zero(plan, LIMIT, has_size);
	plan_multiply(plan, SIZE, SIZE, sizeof(uint16_t));
	plan_label(plan, has_size);
}

static void plan_pending_strings(struct plan *plan)
{
	int has_address = plan_new_label(plan);

	plan_label(plan, EACH_STRING);
	plan_if_zero(plan, PENDING, NEXT_FUNCTION);
	plan_add(plan, OBJECT, PENDING, 0);
	for (int i = 1; i < PENDING_STRINGS; i++)
		plan_add(plan, PENDING + i - 1, PENDING + i, 0);
	plan_set(plan, PENDING + PENDING_STRINGS - 1, 0);

	plan_label(plan, THIS_STRING);
	plan_string(plan, EACH_STRING);
	plan_if_none_of(plan, TYPE, V8_INDIRECT, CHARACTERS);
	plan_keep(plan, OBJECT, V8_STRING_OTHER, V8_WORD);
	plan_and(plan, TYPE, TYPE, V8_STRING_FORM);
	plan_if_is(plan, TYPE, FT_PLAN_IF_UNEQUAL, V8_JOINED, FIRST_PART);
	plan_push_string(plan, OBJECT, V8_STRING_OTHER);
	plan_label(plan, FIRST_PART);
	plan_load(plan, OBJECT, OBJECT, V8_STRING_DATA);
	plan_go_to(plan, THIS_STRING);

	plan_label(plan, CHARACTERS);
	plan_add(plan, OBJECT, OBJECT, V8_STRING_DATA);
	plan_if_none_of(plan, TYPE, V8_EXTERNAL, has_address);
	plan_load(plan, OBJECT, OBJECT, V8_STRING_OTHER - V8_STRING_DATA);
	plan_label(plan, has_address);
	plan_if_zero(plan, SIZE, EACH_STRING);
	plan_keep_text(plan, OBJECT, SIZE);
	plan_go_to(plan, EACH_STRING);
}

/* Once a function is compiled, its two names follow the two arrays of its scope's variables. */
static void plan_names(const struct v8 *v8, struct plan *plan)
{
	int few = plan_new_label(plan);

	plan_label(plan, NAMES);
	plan_load(plan, PENDING, SHARED, v8->at.shared_name);
	plan_unless_type(plan, PENDING, v8->scope_type, ITS_SCRIPT);
	plan_smi(plan, SIZE, PENDING, V8_SCOPE_LOCALS);
	plan_add(plan, OBJECT, SIZE, 0);
	plan_if_is(plan, SIZE, FT_PLAN_IF_BELOW, V8_MAX_INLINE_LOCALS, few);
	plan_set(plan, OBJECT, 1);
	plan_label(plan, few);
	plan_compute(plan, SIZE, SIZE, FT_PLAN_ADD, OBJECT, v8->scope_first_local);
	plan_element(plan, OBJECT, PENDING, SIZE, V8_WORD, V8_WORD - V8_TAG);
	/* The first may be 0, which ends the stack. */
	plan_load(plan, PENDING + 1, OBJECT, 0);
	plan_load(plan, PENDING, OBJECT, 2 * V8_WORD);
}

/* The sources of Node's own modules are external strings, which can be read from its file. */
static void plan_script(const struct v8 *v8, struct plan *plan)
{
	int is_script = plan_new_label(plan);

	plan_label(plan, ITS_SCRIPT);
	plan_load(plan, SCRIPT, SHARED, v8->at.shared_script);
	plan_if(plan, SCRIPT, FT_PLAN_IF_SEEN, FT_PLAN_ZERO, 0, EACH_STRING);
	plan_unless_type(plan, SCRIPT, v8->debug_info_type, is_script);
	plan_load(plan, SCRIPT, SCRIPT, V8_DEBUG_INFO_SCRIPT);
	plan_label(plan, is_script);
	plan_unless_type(plan, SCRIPT, v8->script_type, EACH_STRING);
	plan_keep(plan, SCRIPT, 0, V8_SCRIPT_ID + V8_WORD);
	plan_push_string(plan, SCRIPT, V8_SCRIPT_NAME);
	plan_load(plan, OBJECT, SCRIPT, V8_SCRIPT_SOURCE);
	plan_type(plan, OBJECT, EACH_STRING);
	plan_keep(plan, OBJECT, 0, V8_STRING_OTHER + V8_WORD);
	plan_and(plan, TYPE, TYPE, V8_STRING_FORM);
	plan_if_is(plan, TYPE, FT_PLAN_IF_EQUAL, V8_EXTERNAL, EACH_STRING);
	plan_if_is(plan, SCRIPT_COUNT, FT_PLAN_IF_EQUAL, V8_MAX_SCRIPTS, EACH_STRING);
	plan_add(plan, SCRIPT_COUNT, SCRIPT_COUNT, 1);
	plan_shift_up(plan, SCRIPTS, V8_MAX_SCRIPTS);
	plan_add(plan, SCRIPTS, SCRIPT, 0);
}

/* SHARED, then CODES_SHARED, then the functions that were inlined in that code. */
static void plan_functions(const struct v8 *v8, struct plan *plan)
{
	int has_bytecode = plan_new_label(plan);

	plan_label(plan, EACH_FUNCTION);
	plan_if(plan, SHARED, FT_PLAN_IF_SEEN, NEEDS_BYTECODE, 0, NEXT_FUNCTION);
	plan_unless_type(plan, SHARED, v8->shared_type, NEXT_FUNCTION);
	plan_if_zero(plan, NEEDS_BYTECODE, NAMES);
	plan_load(plan, CODE, SHARED, V8_SHARED_DATA);
	plan_unless_type(plan, CODE, v8->code_type, has_bytecode);
	plan_load(plan, CODE, CODE, v8->at.code_data);
	plan_label(plan, has_bytecode);
	plan_unless_type(plan, CODE, v8->bytecode_type, NAMES);
	plan_bytes(plan, CODE, v8->at.bytecode_positions);
	plan_names(v8, plan);
	plan_script(v8, plan);
	plan_pending_strings(plan);

	plan_label(plan, NEXT_FUNCTION);
	plan_if_zero(plan, CODES_SHARED, NEXT_INLINED);
	plan_add(plan, SHARED, CODES_SHARED, 0);
	plan_set(plan, CODES_SHARED, 0);
	plan_go_to(plan, EACH_FUNCTION);
	plan_label(plan, NEXT_INLINED);
	plan_if_zero(plan, INLINED_LEFT, NEXT_FRAME);
	plan_keep(plan, INLINED, V8_ARRAY_LENGTH, V8_WORD);
	plan_add(plan, INLINED_LEFT, INLINED_LEFT, -1);
	plan_element(plan, SHARED, INLINED, INLINED_LEFT, V8_WORD, V8_ARRAY_DATA);
	plan_load(plan, SHARED, SHARED, 0);
	plan_and(plan, SHARED, SHARED, ~V8_WEAK);
	plan_go_to(plan, EACH_FUNCTION);
}

/*
 * A function may have other code by now, so go back from PC to the start of the object. A page of
 * V8's begins with its size or its flags, and built-in code does not.
 */
static void plan_find_code(const struct v8 *v8, struct plan *plan)
{
	const int64_t alignment = v8->interpreter.arch->v8.code_alignment;

	plan_label(plan, FIND_CODE);
	plan_unsign(plan, v8->interpreter.arch, PC);
	plan_set(plan, NEEDS_BYTECODE, 0);
	plan_if(plan, PC, FT_PLAN_IF_SEEN, REACH, 0, EACH_FUNCTION);
	plan_and(plan, LIMIT, PC, -CODE_PAGE_SIZE);
	plan_if_zero(plan, LIMIT, EACH_FUNCTION);
	plan_peek(plan, SIZE, LIMIT, 0);
	plan_and(plan, CODE, PC, -alignment);
	plan_add(plan, CODE, CODE, alignment - v8->at.stream_header + V8_TAG);
	plan_if_zero(plan, SIZE, BUILT_IN);
	plan_shift_right(plan, SIZE, SIZE, 32);
	plan_if_not_zero(plan, SIZE, BUILT_IN);
	plan_compute(plan, SIZE, PC, FT_PLAN_SUBTRACT, REACH, 0);
	plan_if(plan, SIZE, FT_PLAN_IF_BELOW, LIMIT, 0, EACH_PLACE);
	plan_add(plan, LIMIT, SIZE, 0);
	plan_go_to(plan, EACH_PLACE);
	plan_label(plan, BUILT_IN);
	plan_found(plan, FT_PLAN_ZERO, PC);
	plan_go_to(plan, EACH_FUNCTION);

	plan_label(plan, EACH_PLACE);
	plan_if_not_zero(plan, FT_PLAN_NEAR_END, SOURCES);
	plan_add(plan, CODE, CODE, -alignment);
	plan_if(plan, CODE, FT_PLAN_IF_BELOW, LIMIT, 0, EACH_FUNCTION);
	plan_peek(plan, OBJECT, CODE, V8_MAP);
	plan_unless_object(plan, OBJECT, EACH_PLACE);
	plan_unless_type(plan, CODE, v8->stream_type, EACH_PLACE);
	plan_found(plan, CODE, PC);
	plan_compute(plan, SLOT, PC, FT_PLAN_SUBTRACT, CODE, v8->at.stream_header - V8_TAG);
	plan_mark(plan, SLOT);
}

/* Maglev records no positions. Its table of safepoints follows its instructions. */
static void plan_maglev(const struct v8 *v8, struct plan *plan)
{
	const int64_t largest_safepoint = 14;

	plan_label(plan, MAGLEV);
	plan_set(plan, NEEDS_BYTECODE, 1);
	plan_load_sized(plan, SIZE, CODE, v8->at.code_size, sizeof(uint32_t));
	plan_compute(plan, SIZE, SIZE, FT_PLAN_SUBTRACT, SLOT, 0);
	plan_compute(plan, OBJECT, PC, FT_PLAN_ADD, SIZE, 0);
	plan_load_sized(plan, SIZE, OBJECT, v8->at.safepoint_length, sizeof(uint32_t));
	plan_multiply(plan, SIZE, SIZE, largest_safepoint);
	plan_keep_counted(plan, OBJECT, SIZE, v8->at.first_safepoint, V8_MAX_TABLE);
	plan_array(plan, CODE, v8->at.code_data, V8_ARRAY_DATA, V8_WORD);
	plan_bytes(plan, DATA, item(V8_DATA_TRANSLATIONS));
	plan_array(plan, DATA, item(v8->at.data_literals), V8_ARRAY_DATA, V8_WORD);
	plan_go_to(plan, EACH_FUNCTION);
}

/* For the object in CODE, which has PC at the offset in SLOT. */
static void plan_code(const struct v8 *v8, struct plan *plan)
{
	if (v8->stream_type != v8->code_type)
		plan_load(plan, CODE, CODE, V8_WRAPPED);
	plan_unless_type(plan, CODE, v8->code_type, EACH_FUNCTION);
	plan_keep(plan, CODE, 0, CODE_OBJECT_SIZE);
	plan_bytes(plan, CODE, v8->at.code_positions);
	plan_load(plan, DATA, CODE, v8->at.code_data);
	plan_load_sized(plan, LIMIT, CODE, v8->at.code_flags, 1);
	plan_and(plan, LIMIT, LIMIT, V8_KIND_MASK);
	plan_if_is(plan, LIMIT, FT_PLAN_IF_BELOW, v8->baseline_kind, EACH_FUNCTION);
	plan_if_is(plan, LIMIT, FT_PLAN_IF_UNEQUAL, v8->baseline_kind, OPTIMISED);
	plan_array(plan, CODE, v8->at.code_data, v8->bytecode_data, 1);
	plan_go_to(plan, EACH_FUNCTION);

	plan_label(plan, OPTIMISED);
	plan_keep(plan, DATA, 0, item(V8_DATA_FIRST_EXIT(v8)));
	plan_load(plan, CODES_SHARED, DATA, item(v8->at.data_shared));
	if (v8->at.wraps_shared)
		plan_load(plan, CODES_SHARED, CODES_SHARED, V8_WRAPPED);
	plan_load(plan, INLINED, DATA, item(v8->at.data_literals));
	plan_smi(plan, INLINED_LEFT, DATA, item(V8_DATA_INLINED_COUNT));
	plan_and(plan, INLINED_LEFT, INLINED_LEFT, V8_MAX_INLINED - 1);
	if (v8->at.operands)
		plan_if_is(plan, LIMIT, FT_PLAN_IF_EQUAL, v8->baseline_kind + 1, MAGLEV);
	plan_bytes(plan, DATA, item(V8_DATA_INLININGS(v8)));
	/* A frame that is to be deoptimised returns to an exit, which has the real place. */
	plan_smi(plan, SIZE, DATA, item(V8_DATA_EXITS_OFFSET(v8)));
	plan_if(plan, SLOT, FT_PLAN_IF_BELOW, SIZE, 0, EACH_FUNCTION);
	plan_compute(plan, SIZE, SLOT, FT_PLAN_SUBTRACT, SIZE, 0);
	plan_element(plan, OBJECT, DATA, SIZE, V8_EXIT_ITEMS * V8_WORD / DEOPTIMIZATION_EXIT_SIZE,
		     0);
	plan_load(plan, SIZE, OBJECT, item(V8_DATA_FIRST_EXIT(v8) + V8_EXIT_PC));
	plan_go_to(plan, EACH_FUNCTION);
	if (v8->at.operands)
		plan_maglev(v8, plan);
}

static void plan_function_frame(const struct v8 *v8, struct plan *plan)
{
	plan_add(plan, COST, COST, 1);
	plan_and(plan, SIZE, COST, -MAX_COST);
	plan_if_not_zero(plan, SIZE, SOURCES);
	plan_set(plan, MARKER, 0);
	plan_peek(plan, OBJECT, FRAME, FRAME_FUNCTION);
	plan_peek(plan, SLOT, FRAME, FRAME_BYTECODE_OFFSET);
	plan_compute(plan, SIZE, SLOT, FT_PLAN_ADD, PC, 0);
	plan_if(plan, OBJECT, FT_PLAN_IF_SEEN, SIZE, 0, CALLER);
	plan_add(plan, COST, COST, COST_OF_NEW_FRAME - 1);
	plan_type(plan, OBJECT, CALLER);
	plan_load(plan, SHARED, OBJECT, v8->at.function_shared);
	plan_peek(plan, CODE, FRAME, FRAME_BYTECODE);
	plan_unless_type(plan, CODE, v8->bytecode_type, FIND_CODE);
	/* Baseline code has an address for an offset, which is no mark. */
	plan_and(plan, SIZE, SLOT, UINT32_MAX);
	plan_if_not_zero(plan, SIZE, POSITIONS);
	plan_mark(plan, SLOT);
	plan_label(plan, POSITIONS);
	plan_if(plan, CODE, FT_PLAN_IF_SEEN, FT_PLAN_ZERO, 0, FIND_CODE);
	plan_bytes(plan, CODE, v8->at.bytecode_positions);
	/* The table begins with the function's own position. */
	plan_peek(plan, SIZE, OBJECT, V8_ARRAY_DATA);
	plan_mark(plan, SIZE);
}

/* The pc and the top of the stack come first, in case the innermost code has no frame. */
static void plan_next_frame(const struct v8 *v8, struct plan *plan)
{
	plan_label(plan, NEXT_FRAME);
	plan_if_zero(plan, GUESSES, CALLER);
	plan_add(plan, GUESSES, GUESSES, -1);
	plan_set(plan, PC, 0);
	plan_if_zero(plan, GUESSES, EACH_FRAME);
	plan_element(plan, SLOT, FT_PLAN_SP, GUESSES, V8_WORD, -V8_WORD);
	plan_peek(plan, PC, SLOT, 0);
	if (runtime_link(v8->interpreter.arch) != REGISTER_NONE) {
		plan_choose_register(plan, v8->interpreter.arch,
				     runtime_link(v8->interpreter.arch));
		plan_if(plan, SLOT, FT_PLAN_IF_UNEQUAL, FT_PLAN_SP, 0, HAS_GUESS);
		plan_add(plan, PC, FT_PLAN_CHOSEN, 0);
		plan_label(plan, HAS_GUESS);
	}
	plan_set(plan, REACH, MAX_GUESSED_CODE);
	plan_unless_object(plan, PC, FIND_CODE);
	plan_peek(plan, OBJECT, PC, V8_MAP);
	plan_unless_object(plan, OBJECT, FIND_CODE);
	plan_go_to(plan, NEXT_FRAME);

	plan_label(plan, CALLER);
	plan_add(plan, BELOW, FRAME, 0);
	plan_peek(plan, PC, FRAME, FRAME_RETURN);
	plan_set(plan, REACH, CODE_PAGE_SIZE);
	plan_peek(plan, FRAME, FRAME, 0);
	plan_go_to(plan, EACH_FRAME);
}

/* An entry from C++ leads to the JavaScript before it, past any code that has no frame pointers. */
static void plan_typed_frame(const struct v8 *v8, struct plan *plan)
{
	plan_label(plan, TYPED_FRAME);
	plan_add(plan, TYPE, MARKER, 0);
	plan_add(plan, MARKER, OBJECT, 0);
	plan_if_is(plan, TYPE, FT_PLAN_IF_EQUAL, 2L * v8->stub_frame, AFTER_STUB);
	plan_if_is(plan, TYPE, FT_PLAN_IF_UNEQUAL, 2L * v8->internal_frame, CALLER);
	plan_label(plan, AFTER_STUB);
	plan_if_is(plan, MARKER, FT_PLAN_IF_EQUAL, 2L * v8->entry_frame, ENTRY_FRAME);
	plan_if_is(plan, MARKER, FT_PLAN_IF_UNEQUAL, 2L * v8->construct_entry_frame, CALLER);
	plan_label(plan, ENTRY_FRAME);
	plan_add(plan, BELOW, FRAME, 0);
	plan_peek(plan, FRAME, FRAME, v8->interpreter.arch->v8.last_exit);
	plan_if_not_zero(plan, FRAME, EACH_FRAME);
	plan_if_zero(plan, SEARCHED, SOURCES);
	/* What a search finds may be left from earlier calls, so it goes on around that chain. */
	plan_add(plan, SEARCH_END, CHAIN_START, 0);
	plan_add(plan, CHAIN_END, BELOW, 0);
}

/* Native code may have another use for the register. Try each word that could be its old value. */
static void plan_search_for_frames(struct plan *plan)
{
	plan_label(plan, LOST);
	plan_if_not_zero(plan, SEARCHED, NEXT_WORD);
	plan_add(plan, CHAIN_END, FT_PLAN_SP, -V8_WORD);

	plan_label(plan, END_OF_SEARCH);
	plan_if_zero(plan, CHAIN_END, SOURCES);
	plan_add(plan, SEARCHED, CHAIN_END, 0);
	plan_set(plan, CHAIN_END, 0);
	plan_add(plan, SEARCH_END, FT_PLAN_SP, MAX_SEARCHED_STACK);
	plan_if(plan, SEARCH_END, FT_PLAN_IF_BELOW, FT_PLAN_STACK_END, 0, NEXT_WORD);
	plan_add(plan, SEARCH_END, FT_PLAN_STACK_END, 0);

	plan_label(plan, NEXT_WORD);
	plan_if_not_zero(plan, FT_PLAN_NEAR_END, SOURCES);
	plan_add(plan, SEARCHED, SEARCHED, V8_WORD);
	plan_if(plan, SEARCH_END, FT_PLAN_IF_BELOW, SEARCHED, V8_WORD, END_OF_SEARCH);
	plan_peek(plan, FRAME, SEARCHED, 0);
	plan_compute(plan, SIZE, FRAME, FT_PLAN_SUBTRACT, SEARCHED, MAX_LINK_DISTANCE);
	plan_if_is(plan, SIZE, FT_PLAN_IF_BELOW, -MAX_LINK_DISTANCE, NEXT_WORD);
	plan_peek(plan, PC, SEARCHED, FRAME_RETURN);
	plan_set(plan, REACH, MAX_GUESSED_CODE);
	plan_add(plan, BELOW, SEARCHED, 0);
	plan_add(plan, CHAIN_START, FRAME, 0);
	plan_go_to(plan, EACH_FRAME);
}

/* Innermost first. A source that was joined has been flattened into its first part. */
static void plan_sources(struct plan *plan)
{
	plan_label(plan, SOURCES);
	plan_if_zero(plan, SCRIPT_COUNT, DONE);
	plan_add(plan, SCRIPT_COUNT, SCRIPT_COUNT, -1);
	plan_compute(plan, SCRIPT, SCRIPT_COUNT, FT_PLAN_REGISTER, FT_PLAN_ZERO, SCRIPTS);
	plan_load(plan, OBJECT, SCRIPT, V8_SCRIPT_SOURCE);
	plan_label(plan, THIS_SOURCE);
	plan_string(plan, SOURCES);
	plan_if_none_of(plan, TYPE, V8_INDIRECT, FLAT_SOURCE);
	plan_load(plan, OBJECT, OBJECT, V8_STRING_DATA);
	plan_go_to(plan, THIS_SOURCE);
	plan_label(plan, FLAT_SOURCE);
	plan_add(plan, OBJECT, OBJECT, V8_STRING_DATA);
	plan_compute(plan, SIZE, OBJECT, FT_PLAN_KEEP_ONCE, SIZE, 0);
	plan_if_zero(plan, SIZE, SOURCES);
	plan_found(plan, SCRIPT, SCRIPT_COUNT);
	plan_go_to(plan, SOURCES);
}

void v8_write_plan(const struct interpreter *interpreter, struct plan *plan)
{
	const struct v8 *v8 = (const struct v8 *)interpreter;

	plan_mark(plan, FT_PLAN_ZERO);
	plan_add(plan, FRAME, FT_PLAN_FP, 0);
	plan_add(plan, BELOW, FT_PLAN_SP, -V8_WORD);
	plan_add(plan, PC, FT_PLAN_PC, 0);
	plan_set(plan, REACH, CODE_PAGE_SIZE);
	plan_set(plan, GUESSES, 1 + RETURN_SLOTS);
	plan_go_to(plan, FIND_CODE);

	plan_label(plan, EACH_FRAME);
	plan_compute(plan, SIZE, FRAME, FT_PLAN_SUBTRACT, BELOW, 1 + MAX_FRAME_SIZE);
	plan_if_is(plan, SIZE, FT_PLAN_IF_BELOW, -MAX_FRAME_SIZE, LOST);
	plan_if(plan, FRAME, FT_PLAN_IF_SEEN, PC, 0, LOST);
	plan_peek(plan, OBJECT, FRAME, FRAME_MARKER);
	plan_unless_object(plan, OBJECT, TYPED_FRAME);
	plan_function_frame(v8, plan);
	plan_find_code(v8, plan);
	plan_code(v8, plan);
	plan_functions(v8, plan);
	plan_next_frame(v8, plan);
	plan_typed_frame(v8, plan);
	plan_search_for_frames(plan);
	plan_sources(plan);
	plan_label(plan, DONE);
}
