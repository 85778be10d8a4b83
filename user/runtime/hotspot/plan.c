/*
 * The capture plan. It steps through Java's frames as step.c does, and keeps what names them.
 *
 * The kernel cannot unwind native code, and does not look at instructions. So where the innermost
 * Java frame is not certain, the plan searches the top of the stack, and walks from each address
 * of generated code there. A walk ends where it joins an earlier one. User space picks the right
 * one.
 */
#include "runtime/hotspot/hotspot.h"

/* How far up the stack the search goes: from generated code, from a leaf, and from a callback. */
#define PROLOGUE_SEARCH (2 * JAVA_WORD)
#define LEAF_SEARCH 1024
#define CALLBACK_SEARCH 8192
#define CALL_SIZE 8

enum {
	CODE_LOW = FT_PLAN_FREE,
	CODE_SIZE,
	INTERPRETER_LOW,
	INTERPRETER_SIZE,
	CALL_STUB_RETURN,
	LAST_BYTE_LIMIT,
	HEAP_LOW, /* these four are of the code heap that was used last */
	HEAP_SIZE,
	SEGMENT_MAP,
	SEGMENT_SHIFT,
	SEARCH,
	SEARCH_END,
	CALLBACK_SP, /* where to search next, or 0 */
	LINK_SP,     /* with which to try the link register next, or 0 */
	FIRST_END,   /* of the first frame that had a size */
	PC,
	SP,
	FP,
	BLOB,
	PLACE,
	SCOPE, /* the next, or 0 */
	SCOPES,
	METADATA,
	METHOD,
	ANCHOR,
	AT,
	END,
	A,
	B,
	C,
	FIRST_OFFSET, /* one for each field */
};

enum {
	NEXT_THREAD,
	NO_THREAD,
	FROM_ANCHOR,
	ANCHOR_HAS_PC,
	FROM_LEAF,
	FROM_REGISTERS,
	NEXT_WORD,
	LINK_TRIED,
	SEARCH_WORD,
	NEXT_FRAME,
	NEXT_HEAP,
	IN_HEAP,
	NEXT_SEGMENT,
	SIZED_FRAME,
	NOT_FIRST,
	HALVE,
	LOWER_HALF,
	KEEP_METHOD,
	NEXT_SCOPE,
	CALLER_BYTE,
	METHOD_BYTE,
	BYTECODE_BYTE,
	INTERPRETED,
	NO_BYTECODE,
	ENTRY_FRAME,
	UNSIZED_FRAME,
	STUB_CALLER,
	DONE,
};

_Static_assert(FIRST_OFFSET + HOTSPOT_FIELDS <= PLAN_SCRATCH, "a register for each offset");

struct writer {
	struct plan *plan;
	const struct hotspot *hotspot;
	const struct runtime_arch *arch;
};

static void get(const struct writer *w, int to, int base, enum hotspot_field field)
{
	plan_add_step(w->plan, (struct ft_plan_step){ FT_PLAN_LOAD, to, base, FIRST_OFFSET + field,
						      w->hotspot->fields[field].size });
}

/* The same for a word that is not to be kept. */
static void peek(const struct writer *w, int to, int base, enum hotspot_field field)
{
	plan_add_step(w->plan, (struct ft_plan_step){ FT_PLAN_PEEK, to, base, FIRST_OFFSET + field,
						      JAVA_WORD });
}

static void get_global(const struct writer *w, int to, enum hotspot_global global)
{
	plan_load(w->plan, to, FT_PLAN_BIAS, (int64_t)w->hotspot->globals[global]);
}

/* to = the address of a structure within another */
static void get_inner(const struct writer *w, int to, int base, enum hotspot_field field)
{
	plan_compute(w->plan, to, base, FT_PLAN_ADD, FIRST_OFFSET + field, 0);
}

/* to = the word at `offset` past items[index]. It overwrites the index. */
static void get_item(struct plan *plan, int to, int items, int index, int64_t offset)
{
	plan_compute(plan, index, index, FT_PLAN_MULTIPLY, FT_PLAN_ZERO, JAVA_WORD);
	plan_add_step(plan,
		      (struct ft_plan_step){ FT_PLAN_LOAD, to, items, index, JAVA_WORD, offset });
}

static void get_part(const struct writer *w, int to, enum hotspot_part part)
{
	const struct part_place *place = &w->hotspot->parts[part];

	if (place->pointer)
		get(w, to, BLOB, place->pointer);
	else
		plan_add(w->plan, to, BLOB, 0);
	array_for_each(offset, place->offsets) {
		if (!*offset)
			break;
		get(w, PLAN_SCRATCH, BLOB, *offset);
		plan_compute(w->plan, to, to, FT_PLAN_ADD, PLAN_SCRATCH, 0);
	}
}

static void if_within(struct plan *plan, int address, int low, int size, int label)
{
	plan_compute(plan, PLAN_SCRATCH, address, FT_PLAN_SUBTRACT, low, 0);
	plan_if(plan, PLAN_SCRATCH, FT_PLAN_IF_BELOW, size, 0, label);
}

static void write_start(const struct writer *w)
{
	struct plan *plan = w->plan;

	get_global(w, CODE_LOW, GLOBAL_CODE_LOW);
	plan_if_zero(plan, CODE_LOW, DONE);
	get_global(w, A, GLOBAL_CODE_HIGH);
	plan_compute(plan, CODE_SIZE, A, FT_PLAN_SUBTRACT, CODE_LOW, 0);
	for (enum hotspot_field field = 0; field < HOTSPOT_FIELDS; field++)
		if (hotspot_has(w->hotspot, field))
			plan_load(plan, FIRST_OFFSET + (int)field, FT_PLAN_BIAS,
				  (int64_t)w->hotspot->fields[field].offset_at);
	get_global(w, A, GLOBAL_INTERPRETER);
	get(w, INTERPRETER_LOW, A, STUBS_START);
	get(w, INTERPRETER_SIZE, A, STUBS_SIZE);
	get_global(w, CALL_STUB_RETURN, GLOBAL_CALL_STUB_RETURN);
	plan_add(plan, LAST_BYTE_LIMIT, FT_PLAN_ZERO, PACKED_MORE - 1);
	if_within(plan, FT_PLAN_PC, CODE_LOW, CODE_SIZE, FROM_REGISTERS);
}

/* Starts a loop that has each thread in A. */
static void write_next_thread(const struct writer *w)
{
	struct plan *plan = w->plan;

	if (hotspot_chains_threads(w->hotspot)) {
		get_global(w, AT, GLOBAL_FIRST_THREAD);
		plan_label(plan, NEXT_THREAD);
		plan_if_zero(plan, AT, NO_THREAD);
		plan_add(plan, A, AT, 0);
		peek(w, AT, A, THREAD_NEXT);
		return;
	}
	get_global(w, A, GLOBAL_THREAD_LIST);
	get(w, AT, A, THREAD_LIST_ITEMS);
	get(w, END, A, THREAD_LIST_LENGTH);
	plan_compute(plan, END, END, FT_PLAN_MULTIPLY, FT_PLAN_ZERO, JAVA_WORD);
	plan_compute(plan, END, END, FT_PLAN_ADD, AT, 0);
	plan_label(plan, NEXT_THREAD);
	plan_if(plan, AT, FT_PLAN_IF_EQUAL, END, 0, NO_THREAD);
	plan_peek(plan, A, AT, 0);
	plan_add(plan, AT, AT, JAVA_WORD);
}

/* Finds the thread whose stack this is, and keeps nothing of the others. */
static void write_thread_search(const struct writer *w)
{
	struct plan *plan = w->plan;

	write_next_thread(w);
	peek(w, B, A, THREAD_STACK_BASE);
	plan_if(plan, B, FT_PLAN_IF_BELOW, FT_PLAN_SP, 0, NEXT_THREAD);
	peek(w, C, A, THREAD_STACK_SIZE);
	plan_compute(plan, B, B, FT_PLAN_SUBTRACT, C, 0);
	plan_if(plan, FT_PLAN_SP, FT_PLAN_IF_BELOW, B, 0, NEXT_THREAD);
	plan_found(plan, A, FT_PLAN_BIAS);
	get_inner(w, ANCHOR, A, THREAD_ANCHOR);
	get(w, SP, ANCHOR, ANCHOR_SP);
	plan_if_zero(plan, SP, FROM_LEAF);
}

/* An anchor has the last Java frame before a call to native code. */
static void write_anchor(const struct writer *w)
{
	struct plan *plan = w->plan;

	plan_label(plan, FROM_ANCHOR);
	get(w, SP, ANCHOR, ANCHOR_SP);
	plan_if_zero(plan, SP, NEXT_WORD);
	get(w, FP, ANCHOR, ANCHOR_FP);
	get(w, PC, ANCHOR, ANCHOR_PC);
	plan_if_not_zero(plan, PC, ANCHOR_HAS_PC);
	plan_peek(plan, PC, SP, -JAVA_WORD);
	plan_label(plan, ANCHOR_HAS_PC);
	/* The native unwinder looks for the call, if it has to guess. */
	plan_keep(plan, PC, -CALL_SIZE, CALL_SIZE);
	plan_go_to(plan, NEXT_FRAME);
}

static void start_search(struct plan *plan, int from, int64_t size)
{
	plan_add(plan, SEARCH, from, 0);
	plan_add(plan, SEARCH_END, from, size);
}

static bool has_link(const struct writer *w)
{
	return runtime_link(w->arch) != REGISTER_NONE;
}

/* Code that has not saved the link register has no frame yet, or has just made room for one. */
static void write_walks_from_link(const struct writer *w)
{
	struct plan *plan = w->plan;

	plan_choose_register(plan, w->arch, runtime_link(w->arch));
	plan_if_zero(plan, LINK_SP, LINK_TRIED);
	plan_add(plan, PC, FT_PLAN_CHOSEN, 0);
	plan_add(plan, SP, LINK_SP, 0);
	plan_add(plan, FP, FT_PLAN_FP, 0);
	plan_add(plan, LINK_SP, FT_PLAN_ZERO, 0);
	plan_if(plan, SP, FT_PLAN_IF_UNEQUAL, FT_PLAN_SP, 0, NEXT_FRAME);
	plan_add(plan, LINK_SP, FIRST_END, 0);
	plan_go_to(plan, NEXT_FRAME);
	plan_label(plan, LINK_TRIED);
}

static void write_stack_search(const struct writer *w)
{
	struct plan *plan = w->plan;

	plan_label(plan, FROM_REGISTERS);
	if (has_link(w))
		plan_add(plan, LINK_SP, FT_PLAN_SP, 0);
	plan_keep(plan, FT_PLAN_PC, 0, KEPT_CODE_SIZE);
	start_search(plan, FT_PLAN_SP, PROLOGUE_SEARCH);
	plan_add(plan, PC, FT_PLAN_PC, 0);
	plan_add(plan, SP, FT_PLAN_SP, 0);
	plan_add(plan, FP, FT_PLAN_FP, 0);
	plan_go_to(plan, NEXT_FRAME);

	/* Java calls some short native functions without setting its anchor. */
	plan_label(plan, FROM_LEAF);
	start_search(plan, FT_PLAN_SP, LEAF_SEARCH);
	if (has_link(w))
		plan_add(plan, LINK_SP, FT_PLAN_SP, 0);
	plan_label(plan, NEXT_WORD);
	if (has_link(w))
		write_walks_from_link(w);
	plan_if(plan, SEARCH, FT_PLAN_IF_BELOW, SEARCH_END, 0, SEARCH_WORD);
	plan_if_zero(plan, CALLBACK_SP, DONE);
	start_search(plan, CALLBACK_SP, CALLBACK_SEARCH);
	plan_add(plan, CALLBACK_SP, FT_PLAN_ZERO, 0);
	plan_label(plan, SEARCH_WORD);
	plan_peek(plan, PC, SEARCH, 0);
	plan_unsign(plan, w->arch, PC);
	plan_add(plan, SEARCH, SEARCH, JAVA_WORD);
	plan_compute(plan, A, PC, FT_PLAN_SUBTRACT, CODE_LOW, 0);
	plan_if(plan, CODE_SIZE, FT_PLAN_IF_BELOW, A, 0, NEXT_WORD);
	plan_add(plan, SP, SEARCH, 0);
	plan_add(plan, FP, FT_PLAN_FP, 0);
	if (!has_link(w))
		plan_if(plan, SP, FT_PLAN_IF_EQUAL, FT_PLAN_SP, JAVA_WORD, NEXT_FRAME);
	plan_peek(plan, FP, SP, FRAME_LINK - FRAME_END);
}

/* A heap's segment map says, for each segment, how many to go back towards the start of its blob.
 */
static void write_blob_search(const struct writer *w)
{
	struct plan *plan = w->plan;

	if_within(plan, PC, HEAP_LOW, HEAP_SIZE, IN_HEAP);
	get_global(w, A, GLOBAL_CODE_HEAPS);
	get(w, AT, A, ARRAY_ITEMS);
	get(w, END, A, ARRAY_LENGTH);
	plan_label(plan, NEXT_HEAP);
	plan_if_zero(plan, END, NEXT_WORD);
	plan_add(plan, END, END, -1);
	plan_load(plan, A, AT, 0);
	plan_add(plan, AT, AT, JAVA_WORD);
	get_inner(w, B, A, HEAP_MEMORY);
	get(w, C, B, SPACE_HIGH);
	get(w, B, B, SPACE_LOW);
	plan_if(plan, PC, FT_PLAN_IF_BELOW, B, 0, NEXT_HEAP);
	plan_if(plan, C, FT_PLAN_IF_BELOW, PC, 1, NEXT_HEAP);
	plan_add(plan, HEAP_LOW, B, 0);
	plan_compute(plan, HEAP_SIZE, C, FT_PLAN_SUBTRACT, B, 0);
	get(w, SEGMENT_SHIFT, A, HEAP_SEGMENT_SHIFT);
	get_inner(w, B, A, HEAP_SEGMENT_MAP);
	get(w, SEGMENT_MAP, B, SPACE_LOW);

	plan_label(plan, IN_HEAP);
	plan_compute(plan, A, PC, FT_PLAN_SUBTRACT, HEAP_LOW, 0);
	plan_compute(plan, A, A, FT_PLAN_SHIFT_RIGHT, SEGMENT_SHIFT, 0);
	plan_label(plan, NEXT_SEGMENT);
	plan_add_step(plan, (struct ft_plan_step){ FT_PLAN_LOAD, B, SEGMENT_MAP, A, 1 });
	plan_if(plan, B, FT_PLAN_IF_EQUAL, FT_PLAN_ZERO, FREE_SEGMENT, NEXT_WORD);
	plan_compute(plan, A, A, FT_PLAN_SUBTRACT, B, 0);
	plan_if_not_zero(plan, B, NEXT_SEGMENT);
	plan_compute(plan, A, A, FT_PLAN_SHIFT_LEFT, SEGMENT_SHIFT, 0);
	plan_compute(plan, BLOB, A, FT_PLAN_ADD, HEAP_LOW,
		     (int64_t)w->hotspot->sizes[TYPE_HEAP_BLOCK]);
	plan_keep(plan, BLOB, 0, w->hotspot->sizes[TYPE_BLOB]);
}

/* Steps to the caller. For an nmethod it goes on, with the frame's place in PLACE. */
static void write_frame(const struct writer *w)
{
	int64_t nmethod_size = (int64_t)w->hotspot->sizes[TYPE_NMETHOD];
	struct plan *plan = w->plan;

	plan_label(plan, NEXT_FRAME);
	plan_unsign(plan, w->arch, PC);
	plan_compute(plan, A, PC, FT_PLAN_SUBTRACT, CODE_LOW, 0);
	plan_if(plan, CODE_SIZE, FT_PLAN_IF_BELOW, A, 0, NEXT_WORD);
	plan_if(plan, PC, FT_PLAN_IF_EQUAL, CALL_STUB_RETURN, 0, ENTRY_FRAME);
	if_within(plan, PC, INTERPRETER_LOW, INTERPRETER_SIZE, INTERPRETED);
	plan_if(plan, PC, FT_PLAN_IF_SEEN, SP, 0, NEXT_WORD);
	write_blob_search(w);
	get(w, B, BLOB, BLOB_FRAME_WORDS);
	plan_if_zero(plan, B, UNSIZED_FRAME);
	plan_add(plan, A, FT_PLAN_ZERO, MAX_FRAME_WORDS);
	plan_if(plan, A, FT_PLAN_IF_BELOW, B, 0, UNSIZED_FRAME);
	plan_add(plan, PLACE, PC, 0);
	get(w, C, BLOB, BLOB_HEADER_SIZE);
	plan_if(plan, C, FT_PLAN_IF_UNEQUAL, FT_PLAN_ZERO, nmethod_size, SIZED_FRAME);
	get(w, A, BLOB, NMETHOD_STUB_OFFSET);
	plan_compute(plan, A, A, FT_PLAN_ADD, BLOB, 0);
	plan_if(plan, PC, FT_PLAN_IF_BELOW, A, 0, SIZED_FRAME);
	get(w, A, BLOB, NMETHOD_ORIGINAL_PC);
	plan_add_step(plan, (struct ft_plan_step){ FT_PLAN_PEEK, PLACE, SP, A, JAVA_WORD });
	plan_label(plan, SIZED_FRAME);
	plan_compute(plan, B, B, FT_PLAN_MULTIPLY, FT_PLAN_ZERO, JAVA_WORD);
	plan_compute(plan, SP, SP, FT_PLAN_ADD, B, 0);
	if (has_link(w)) {
		plan_if_not_zero(plan, FIRST_END, NOT_FIRST);
		plan_add(plan, FIRST_END, SP, 0);
		plan_label(plan, NOT_FIRST);
	}
	plan_peek(plan, PC, SP, FRAME_RETURN - FRAME_END);
	plan_peek(plan, FP, SP, FRAME_LINK - FRAME_END);
	plan_if(plan, C, FT_PLAN_IF_UNEQUAL, FT_PLAN_ZERO, nmethod_size, NEXT_FRAME);
	get(w, A, BLOB, NMETHOD_SERIAL);
	plan_if(plan, PLACE, FT_PLAN_IF_KNOWN, A, 0, NEXT_FRAME);
	plan_if(plan, PLACE, FT_PLAN_IF_SEEN, FT_PLAN_ZERO, 0, NEXT_FRAME);
}

/* Halves the points as find_point() does, so that the same ones are kept. */
static void write_point_search(const struct writer *w)
{
	struct plan *plan = w->plan;

	get(w, METHOD, BLOB, NMETHOD_METHOD);
	get_part(w, SCOPES, PART_SCOPES);
	get_part(w, METADATA, PART_METADATA);
	get_part(w, A, PART_CODE);
	plan_compute(plan, PLACE, PLACE, FT_PLAN_SUBTRACT, A, 0);
	get_part(w, AT, PART_POINTS);
	get_part(w, END, PART_POINTS_END);
	plan_add(plan, AT, AT, POINT_SIZE);
	plan_add(plan, SCOPE, FT_PLAN_ZERO, 0);
	plan_label(plan, HALVE);
	plan_if(plan, END, FT_PLAN_IF_BELOW, AT, POINT_SIZE, KEEP_METHOD);
	plan_compute(plan, A, END, FT_PLAN_SUBTRACT, AT, 0);
	plan_compute(plan, A, A, FT_PLAN_SHIFT_RIGHT, FT_PLAN_ZERO, POINT_SHIFT + 1);
	plan_compute(plan, A, A, FT_PLAN_SHIFT_LEFT, FT_PLAN_ZERO, POINT_SHIFT);
	plan_compute(plan, A, A, FT_PLAN_ADD, AT, 0);
	get(w, B, A, POINT_PC);
	plan_if(plan, PLACE, FT_PLAN_IF_BELOW, B, 1, LOWER_HALF);
	plan_add(plan, AT, A, POINT_SIZE);
	plan_go_to(plan, HALVE);
	plan_label(plan, LOWER_HALF);
	plan_add(plan, END, A, 0);
	get(w, SCOPE, A, POINT_SCOPE);
	plan_if(plan, B, FT_PLAN_IF_UNEQUAL, PLACE, 0, HALVE);
}

static void keep_symbol(const struct writer *w, int symbol)
{
	get(w, PLAN_SCRATCH, symbol, SYMBOL_LENGTH);
	get_inner(w, symbol, symbol, SYMBOL_TEXT);
	plan_keep_counted(w->plan, symbol, PLAN_SCRATCH, 0, MAX_READ_TEXT);
}

static void write_method(const struct writer *w)
{
	int64_t body_size = (int64_t)w->hotspot->sizes[TYPE_BODY];
	int64_t pool_size = (int64_t)w->hotspot->sizes[TYPE_POOL];
	struct plan *plan = w->plan;
	enum {
		BODY = AT,
		POOL = END
	};

	plan_label(plan, KEEP_METHOD);
	plan_if(plan, METHOD, FT_PLAN_IF_SEEN, FT_PLAN_ZERO, 0, NEXT_SCOPE);
	if (hotspot_has(w->hotspot, METHOD_FLAGS))
		get(w, A, METHOD, METHOD_FLAGS);
	get(w, BODY, METHOD, METHOD_BODY);
	plan_keep(plan, BODY, 0, body_size);
	/* The line table follows the bytecodes. */
	get(w, A, BODY, BODY_CODE_SIZE);
	get(w, B, BODY, BODY_WORDS);
	plan_mark(plan, A);
	plan_compute(plan, B, B, FT_PLAN_MULTIPLY, FT_PLAN_ZERO, JAVA_WORD);
	plan_compute(plan, B, B, FT_PLAN_SUBTRACT, A, body_size);
	plan_compute(plan, A, A, FT_PLAN_ADD, BODY, body_size);
	plan_keep_counted(plan, A, B, 0, MAX_LINE_TABLE_SIZE);

	get(w, POOL, BODY, BODY_POOL);
	get(w, A, BODY, BODY_NAME);
	plan_mark(plan, A);
	get_item(plan, A, POOL, A, pool_size);
	keep_symbol(w, A);
	plan_if(plan, POOL, FT_PLAN_IF_SEEN, FT_PLAN_ZERO, 0, NEXT_SCOPE);
	get(w, B, POOL, POOL_CLASS);
	get(w, A, B, CLASS_NAME);
	keep_symbol(w, A);
	if (hotspot_has(w->hotspot, POOL_SOURCE_FILE))
		get(w, A, POOL, POOL_SOURCE_FILE);
	else
		get(w, A, B, CLASS_SOURCE_FILE);
	get_item(plan, A, POOL, A, pool_size);
	keep_symbol(w, A);
}

/* Reads a packed number from AT on. */
static void unpack(const struct writer *w, int to, int label)
{
	struct plan *plan = w->plan;

	plan_add(plan, to, FT_PLAN_ZERO, 0);
	plan_add(plan, C, FT_PLAN_ZERO, 0);
	plan_label(plan, label);
	plan_load_sized(plan, B, AT, 0, 1);
	plan_add(plan, AT, AT, 1);
	plan_add(plan, END, B, -hotspot_byte_bias(w->hotspot));
	plan_compute(plan, END, END, FT_PLAN_SHIFT_LEFT, C, 0);
	plan_compute(plan, to, to, FT_PLAN_ADD, END, 0);
	plan_add(plan, C, C, PACKED_SHIFT);
	plan_if(plan, LAST_BYTE_LIMIT, FT_PLAN_IF_BELOW, B, 0, label);
}

static void write_scope(const struct writer *w)
{
	struct plan *plan = w->plan;

	plan_label(plan, NEXT_SCOPE);
	plan_if_zero(plan, SCOPE, NEXT_FRAME);
	plan_compute(plan, AT, SCOPES, FT_PLAN_ADD, SCOPE, 0);
	plan_if(plan, AT, FT_PLAN_IF_SEEN, FT_PLAN_ZERO, 0, NEXT_FRAME);
	unpack(w, SCOPE, CALLER_BYTE);
	unpack(w, A, METHOD_BYTE);
	get_item(plan, METHOD, METADATA, A, -JAVA_WORD);
	unpack(w, A, BYTECODE_BYTE);
	plan_mark(plan, A);
	plan_go_to(plan, KEEP_METHOD);
}

static void write_other_frames(const struct writer *w)
{
	struct plan *plan = w->plan;

	plan_label(plan, INTERPRETED);
	plan_if(plan, FP, FT_PLAN_IF_SEEN, FT_PLAN_ZERO, 0, NEXT_WORD);
	plan_peek(plan, METHOD, FP, FRAME_METHOD);
	plan_peek(plan, A, FP, w->arch->hotspot.bytecode);
	get(w, B, METHOD, METHOD_BODY);
	plan_if_zero(plan, A, NO_BYTECODE);
	plan_compute(plan, A, A, FT_PLAN_SUBTRACT, B, 0);
	plan_label(plan, NO_BYTECODE);
	plan_mark(plan, A);
	plan_peek(plan, SP, FP, FRAME_CALLER_SP);
	plan_peek(plan, PC, FP, FRAME_RETURN);
	plan_peek(plan, FP, FP, FRAME_LINK);
	plan_add(plan, SCOPE, FT_PLAN_ZERO, 0);
	plan_go_to(plan, KEEP_METHOD);

	plan_label(plan, ENTRY_FRAME);
	plan_if(plan, FP, FT_PLAN_IF_SEEN, FT_PLAN_ZERO, 0, NEXT_WORD);
	plan_peek(plan, A, FP, w->arch->hotspot.call_wrapper);
	get_inner(w, ANCHOR, A, CALL_WRAPPER_ANCHOR);
	plan_go_to(plan, FROM_ANCHOR);

	/* A stub with a frame pointer. If native code called it, Java may be further up. */
	plan_label(plan, UNSIZED_FRAME);
	plan_add(plan, SP, FP, FRAME_END);
	plan_peek(plan, FP, FP, FRAME_LINK);
	plan_peek(plan, PC, SP, FRAME_RETURN - FRAME_END);
	plan_if(plan, PC, FT_PLAN_IF_UNEQUAL, FT_PLAN_ZERO, FRAME_BARRIER_MARK, STUB_CALLER);
	plan_add(plan, SP, SP, JAVA_WORD);
	plan_peek(plan, PC, SP, FRAME_RETURN - FRAME_END);
	plan_label(plan, STUB_CALLER);
	plan_unsign(plan, w->arch, PC);
	if_within(plan, PC, CODE_LOW, CODE_SIZE, NEXT_FRAME);
	plan_if_zero(plan, PC, NEXT_WORD);
	plan_add(plan, CALLBACK_SP, SP, 0);
	plan_go_to(plan, NEXT_WORD);
}

void hotspot_write_plan(const struct interpreter *interpreter, struct plan *plan)
{
	const struct writer w = { plan, (const struct hotspot *)interpreter, interpreter->arch };

	write_start(&w);
	write_thread_search(&w);
	write_anchor(&w);
	write_stack_search(&w);
	write_frame(&w);
	write_point_search(&w);
	write_method(&w);
	write_scope(&w);
	write_other_frames(&w);
	plan_label(plan, NO_THREAD);
	plan_found(plan, FT_PLAN_ZERO, FT_PLAN_BIAS);
	plan_label(plan, DONE);
}
