/*
 * The unwinder has followed V8's frame pointers. This reads the function in each such frame, which
 * then stands for it.
 */
#include "runtime/v8/objects.h"

#define FUNCTION_TYPES 32 /* classes and built-in constructors have the next few */
#define MAX_MARKER 128
#define LOWEST_OBJECT (1ULL << 32) /* in practice; it tells a lost object from a number */

enum code_kind {
	UNKNOWN_CODE,
	BUILT_IN,
	BASELINE,
	MAGLEV,
	TURBOFAN
};

/* What a frame pointer leads to. */
struct frame_slots {
	uint64_t marker, shared, bytecode, offset;
	bool damaged;
};

static bool is_in_file(const struct heap *heap, const struct code_range *range)
{
	return range && range->module && interpreter_of(range->module) == &heap->v8->interpreter;
}

static enum code_kind find_code(const struct heap *heap, uint64_t pc, bool returns,
				struct code *code)
{
	const struct code_range *range = layout_find(heap->thread->reader.layout, pc - returns);
	const struct v8 *v8 = heap->v8;
	uint64_t stream;
	int64_t kind;

	if (is_in_file(heap, range))
		return BUILT_IN;
	if (!range || !range->generated || !script_thread_found(heap->thread, pc, &stream))
		return UNKNOWN_CODE;
	/* Node 18 runs a copy of them. */
	if (!stream)
		return BUILT_IN;
	*code = (struct code){ .object = stream, .returns = returns };
	if (v8->stream_type != v8->code_type)
		code->object = v8_word(heap, stream + V8_WRAPPED);
	code->start = stream - V8_TAG + v8->at.stream_header;
	code->offset = pc - code->start;
	code->size = v8_number(heap, code->object + v8->at.code_size, sizeof(uint32_t));
	code->data = v8_word(heap, code->object + v8->at.code_data);
	kind = (int64_t)(v8_number(heap, code->object + v8->at.code_flags, 1) & V8_KIND_MASK);
	if (v8_type(heap, code->object) != v8->code_type || code->offset - returns >= code->size ||
	    kind < v8->baseline_kind || kind > v8->baseline_kind + TURBOFAN - BASELINE)
		return UNKNOWN_CODE;
	return BASELINE + kind - v8->baseline_kind;
}

/* 0 unless it is optimised. */
static uint64_t shared_of(const struct heap *heap, enum code_kind kind, const struct code *code)
{
	uint64_t shared = kind >= MAGLEV ? v8_item(heap, code->data, heap->v8->at.data_shared) : 0;

	if (shared && heap->v8->at.wraps_shared)
		shared = v8_word(heap, shared + V8_WRAPPED);
	return v8_type(heap, shared) == heap->v8->shared_type ? shared : 0;
}

/* What is below the stack pointer has not been pushed yet. */
static uint64_t read_slot(const struct heap *heap, const struct stack_frame *frame, int64_t offset)
{
	uint64_t address = frame->regs.value[REGISTER_FP] + offset;

	return address >= frame_sp(frame) ? v8_word(heap, address) : 0;
}

static struct frame_slots read_slots(const struct heap *heap, const struct stack_frame *frame)
{
	const struct v8 *v8 = heap->v8;
	struct frame_slots slots = { .marker = read_slot(heap, frame, FRAME_MARKER) };
	uint64_t function = read_slot(heap, frame, FRAME_FUNCTION);
	int type;

	if (!v8_is_object(slots.marker) || !v8_is_object(function) || function < LOWEST_OBJECT)
		return slots;
	type = v8_type(heap, function);
	slots.damaged = type < 0;
	if (type < v8->function_type || type >= v8->function_type + FUNCTION_TYPES)
		return slots;
	slots.shared = v8_word(heap, function + v8->at.function_shared);
	slots.damaged = v8_type(heap, slots.shared) != v8->shared_type;
	slots.bytecode = read_slot(heap, frame, FRAME_BYTECODE);
	slots.offset = read_slot(heap, frame, FRAME_BYTECODE_OFFSET);
	return slots;
}

static bool runs_in(const struct heap *heap, enum code_kind kind, const struct code *code,
		    const struct frame_slots *slots)
{
	return slots->shared && (kind == BASELINE ? code->data == slots->bytecode
						  : shared_of(heap, kind, code) == slots->shared);
}

/* Appends a function, and those that were inlined in it. With no more, it has no line. */
static bool add_function(const struct heap *heap, uint64_t shared, enum code_kind kind,
			 const struct code *code, int64_t position)
{
	AUTO_VEC site_vec sites = {};
	bool sound = kind == TURBOFAN ? v8_turbofan_sites(heap, code, shared, &sites)
				      : kind == MAGLEV && v8_maglev_sites(heap, code, &sites);

	vec_for_each(site, &sites)
		sound = sound && v8_type(heap, site->shared) == heap->v8->shared_type;
	if (!sound || vec_last(&sites)->shared != shared) {
		sites.count = 0;
		vec_push(&sites, { shared, kind == BASELINE ? v8_baseline_position(heap, code)
							    : position });
	}
	vec_for_each(site, &sites) {
		struct script_frame frame = v8_describe(heap, *site);

		frame.inlined = site < vec_last(&sites);
		if (!script_thread_add(heap->thread, frame))
			return false;
	}
	return true;
}

/* The offset counts from the array's value. */
static int64_t interpreted_position(const struct heap *heap, const struct frame_slots *slots,
				    const struct registers *regs)
{
	const struct v8 *v8 = heap->v8;
	const struct v8_frames *frames = &v8->interpreter.arch->v8;
	int64_t position = V8_NO_POSITION;

	if (regs && register_known(regs, frames->offset_register) &&
	    regs->value[frames->bytecode_register] == slots->bytecode)
		position = v8_bytecode_position(
			heap, slots->bytecode,
			(int64_t)(regs->value[frames->offset_register] - v8->bytecode_data));
	if (position != V8_NO_POSITION || (uint32_t)slots->offset)
		return position;
	return v8_bytecode_position(heap, slots->bytecode,
				    (int64_t)v8_smi(slots->offset) - v8->bytecode_data);
}

static uint64_t return_slot(const struct heap *heap, const struct stack_frame *frame, int index)
{
	const struct runtime_arch *arch = heap->v8->interpreter.arch;

	return runtime_unsigned(arch, !index && register_known(&frame->regs, runtime_link(arch))
					      ? frame->regs.value[runtime_link(arch)]
					      : v8_word(heap, frame_sp(frame) + index * V8_WORD));
}

/* The frame's function has called code that has no frame, whose return address says from where. */
static bool add_caller_of_top(const struct heap *heap, const struct stack_frame *frame,
			      const struct frame_slots *slots)
{
	for (int i = 0; i < RETURN_SLOTS; i++) {
		struct code code;
		uint64_t pc = return_slot(heap, frame, i);
		enum code_kind kind = find_code(heap, pc, true, &code);

		if (kind == BUILT_IN)
			return add_function(heap, slots->shared, kind, NULL,
					    interpreted_position(heap, slots, &frame->regs));
		if (runs_in(heap, kind, &code, slots))
			return add_function(heap, slots->shared, kind, &code, V8_NO_POSITION);
	}
	return add_function(heap, slots->shared, UNKNOWN_CODE, NULL, V8_NO_POSITION);
}

/* A stub is V8's machinery. WebAssembly and regular expressions are the program's own code. */
static bool is_stub(const struct v8 *v8, uint64_t marker)
{
	return marker && marker < MAX_MARKER && marker % 2 == 0 &&
	       marker != 2ULL * v8->wasm_frame && marker != 2ULL * v8->regexp_frame;
}

/*
 * At an interruption, the code may be a function that is building or leaving its frame, or a
 * helper that has none. The frame pointer is then its caller's.
 */
static bool add_interrupted(const struct heap *heap, const struct stack_frame *frame,
			    const struct frame_slots *slots, bool *replaces)
{
	struct script_thread *thread = heap->thread;
	struct code code;
	enum code_kind kind = find_code(heap, frame_pc(frame), false, &code);
	bool owns = runs_in(heap, kind, &code, slots), whole = true;
	uint64_t shared = owns ? slots->shared : shared_of(heap, kind, &code);

	/* A crash keeps the frame of the instruction that a thread was at. */
	*replaces =
		thread->is_sample &&
		(shared || (layout_find(thread->reader.layout, frame_pc(frame))->generated &&
			    (slots->shared || is_stub(heap->v8, slots->marker) || !slots->marker)));
	if (shared) {
		whole = add_function(heap, shared, kind, &code, V8_NO_POSITION);
		script_thread_end_run(thread, frame_sp(frame));
	}
	if (!whole || owns || !slots->shared)
		return whole;
	whole = add_caller_of_top(heap, frame, slots);
	script_thread_end_run(thread, frame->regs.value[REGISTER_FP] + FRAME_END);
	return whole;
}

static bool add_frame(const struct heap *heap, const struct stack_frame *frame,
		      const struct frame_slots *slots, bool *replaces)
{
	struct code code;
	enum code_kind kind;
	bool whole;

	*replaces = slots->shared || is_stub(heap->v8, slots->marker);
	if (!slots->shared)
		return true;
	kind = find_code(heap, frame_pc(frame), true, &code);
	if (kind != BUILT_IN && !runs_in(heap, kind, &code, slots))
		kind = UNKNOWN_CODE;
	whole = add_function(heap, slots->shared, kind, &code,
			     kind == BUILT_IN ? interpreted_position(heap, slots, NULL)
					      : V8_NO_POSITION);
	script_thread_end_run(heap->thread, frame_sp(frame));
	return whole;
}

/* The code that V8 has generated, then or when it was built, has no unwind tables. */
static bool is_v8s(const struct heap *heap, const struct stack_frame *frame)
{
	const struct code_range *range =
		layout_find(heap->thread->reader.layout, frame_lookup_pc(frame));

	return range && !frame->cfa && !frame->guessed &&
	       register_known(&frame->regs, REGISTER_FP) &&
	       (range->generated || is_in_file(heap, range));
}

static bool shares_frame_pointer(const struct stack *native, const struct stack_frame *frame)
{
	return frame < vec_last(&native->frames) && !frame[1].guessed &&
	       register_known(&frame[1].regs, REGISTER_FP) &&
	       frame[1].regs.value[REGISTER_FP] == frame->regs.value[REGISTER_FP];
}

bool v8_read_frames(const struct interpreter *interpreter, struct script_thread *thread)
{
	const struct heap heap = { (const struct v8 *)interpreter, thread };
	const struct stack *native = thread->native;

	v8_learn_lines(&heap);
	vec_for_each(frame, &native->frames) {
		struct frame_slots slots = {};
		bool replaces;

		if (!is_v8s(&heap, frame))
			continue;
		if (!shares_frame_pointer(native, frame))
			slots = read_slots(&heap, frame);
		if (slots.damaged || !(frame->interrupted ? add_interrupted : add_frame)(
					     &heap, frame, &slots, &replaces))
			return false;
		if (replaces)
			vec_push(thread->replaced, frame - native->frames.items);
	}
	return true;
}
