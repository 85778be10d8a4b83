/* Walks a thread's Java frames. They stand for the native frames of the code that runs them. */
#include "runtime/hotspot/jvm.h"
#include "runtime/memo.h"

static bool add_interpreted(struct jvm *jvm, const struct stack_frame *frame)
{
	uint64_t fp = frame->regs.value[REGISTER_FP], method, start, size, at;

	if (!jvm_frame_is_built(jvm, frame))
		return true;
	method = read_word(jvm->reader, fp + FRAME_METHOD);
	start = jvm_bytecodes(jvm, method, &size);
	/* The frame has its place only as of its last call. */
	at = jvm_bytecode_register(jvm, frame) - start;
	if (at >= size)
		at = read_word(jvm->reader, fp + jvm->arch->hotspot.bytecode) - start;
	/* A native method has no bytecodes. */
	return (!size || at < size) && jvm_add_method(jvm, method, size ? at : NO_BYTECODE, false);
}

/* The scope of the first point at or after an offset in the code, or 0. */
static uint32_t find_point(struct jvm *jvm, uint64_t blob, uint64_t offset, bool *exact)
{
	/* The first is only a bound. */
	uint64_t low = jvm_part(jvm, blob, PART_POINTS) + POINT_SIZE;
	uint64_t high = jvm_part(jvm, blob, PART_POINTS_END);
	uint32_t scope = 0;

	*exact = false;
	while (!*exact && high >= low + POINT_SIZE && !jvm->reader->failed) {
		uint64_t point = low + (high - low) / POINT_SIZE / 2 * POINT_SIZE;
		uint64_t found = jvm_field(jvm, point, POINT_PC);

		if (found < offset) {
			low = point + POINT_SIZE;
			continue;
		}
		high = point;
		scope = jvm_field(jvm, point, POINT_SCOPE);
		*exact = found == offset;
	}
	return scope;
}

/* A frame that is to be deoptimized returns to a stub after the code, and keeps its real pc. */
static uint64_t real_pc(struct jvm *jvm, uint64_t blob, const struct stack_frame *frame)
{
	if (frame->interrupted ||
	    frame_pc(frame) < blob + jvm_field(jvm, blob, NMETHOD_STUB_OFFSET))
		return frame_pc(frame);
	return read_word(jvm->reader, frame_sp(frame) + jvm_field(jvm, blob, NMETHOD_ORIGINAL_PC));
}

/*
 * Between points, only the compiled method is certain, and that is all that a crash gives. A sample
 * counts for the next point, as it does in the JVM's own profiler.
 */
static bool add_scopes(struct jvm *jvm, uint64_t blob, uint64_t pc)
{
	uint64_t compiled = jvm_field(jvm, blob, NMETHOD_METHOD), method = 0;
	uint64_t offset = pc - jvm_part(jvm, blob, PART_CODE);
	uint64_t scopes = jvm_part(jvm, blob, PART_SCOPES),
		 metadata = jvm_part(jvm, blob, PART_METADATA);
	bool exact;
	uint32_t scope = find_point(jvm, blob, offset, &exact);

	if (!scope || (!exact && !jvm->thread->is_sample))
		return jvm_add_method(jvm, compiled, NO_BYTECODE, false);
	while (scope) {
		uint64_t at = scopes + scope;
		uint32_t caller = jvm_unpack(jvm, &at), index = jvm_unpack(jvm, &at);
		/* Bytecodes are counted from 1 here, and 0 is the method's entry. */
		uint32_t bytecode = jvm_unpack(jvm, &at);

		method = read_word(jvm->reader, metadata + (index - 1) * JAVA_WORD);
		/* A scope is written after its caller's. */
		if (caller >= scope || (!caller && method != compiled) ||
		    !jvm_add_method(jvm, method, bytecode ? bytecode - 1 : 0, caller))
			return false;
		scope = caller;
	}
	return true;
}

/* Code is freed and its memory is used again, but no two nmethods have the same serial number. */
static bool add_compiled(struct jvm *jvm, uint64_t blob, const struct stack_frame *frame)
{
	uint64_t pc = real_pc(jvm, blob, frame), serial = jvm_field(jvm, blob, NMETHOD_SERIAL);
	size_t first = jvm->thread->frames.count;

	if (!jvm->reader->failed && memo_recall(jvm->thread, pc, serial))
		return true;
	if (!add_scopes(jvm, blob, pc) || jvm->reader->failed)
		return false;
	memo_keep(jvm->thread, pc, serial, first, !frame->interrupted);
	return true;
}

/* An anchor has the last Java frame before a call to native code. False if there is none. */
static bool read_anchor(struct jvm *jvm, uint64_t anchor, struct stack_frame *frame)
{
	uint64_t sp = jvm_field(jvm, anchor, ANCHOR_SP);

	*frame = (struct stack_frame){};
	if (!sp)
		return false;
	register_set(&frame->regs, REGISTER_SP, sp);
	register_set(&frame->regs, REGISTER_FP, jvm_field(jvm, anchor, ANCHOR_FP));
	register_set(&frame->regs, REGISTER_PC,
		     jvm_field(jvm, anchor, ANCHOR_PC) ?: read_word(jvm->reader, sp - JAVA_WORD));
	return !jvm->reader->failed;
}

static bool has_stack(struct jvm *jvm, uint64_t thread, uint64_t sp)
{
	return jvm_field(jvm, thread, THREAD_STACK_BASE) - sp <=
	       jvm_field(jvm, thread, THREAD_STACK_SIZE);
}

/* The JavaThread whose stack has an address, or 0. */
static uint64_t find_thread(struct jvm *jvm, uint64_t sp)
{
	uint64_t thread, list, items, count;

	if (script_thread_found(jvm->thread, jvm->thread->bias, &thread))
		return thread;
	if (hotspot_chains_threads(jvm->hotspot)) {
		thread = jvm_global(jvm, GLOBAL_FIRST_THREAD);
		while (thread && !has_stack(jvm, thread, sp))
			thread = jvm_field(jvm, thread, THREAD_NEXT);
		return thread;
	}
	list = jvm_global(jvm, GLOBAL_THREAD_LIST);
	items = jvm_field(jvm, list, THREAD_LIST_ITEMS);
	count = jvm_field(jvm, list, THREAD_LIST_LENGTH);
	for (uint64_t i = 0; i < count && !jvm->reader->failed; i++) {
		thread = read_word(jvm->reader, items + i * JAVA_WORD);
		if (has_stack(jvm, thread, sp))
			return thread;
	}
	return 0;
}

/* The first frame in the code cache above an address, if no guess led the unwinder to it. */
static bool find_unwound(const struct jvm *jvm, uint64_t sp, struct stack_frame *frame)
{
	vec_for_each(native, &jvm->thread->native->frames) {
		if (frame_sp(native) < sp)
			continue;
		if (native->guessed)
			break;
		if (jvm_has_code(jvm, frame_pc(native))) {
			*frame = *native;
			return true;
		}
	}
	return false;
}

/* The JVM calls some stubs itself, as to flush the CPU's cache of code. */
static bool starts_in_native_codes_stub(struct jvm *jvm)
{
	const struct stack *native = jvm->thread->native;
	const struct stack_frame *top = native->frames.items;
	struct java_code code = jvm_find_code(jvm, frame_pc(top));
	struct stack_frame caller;

	return code.kind == CODE_STUB && native->frames.count > 1 &&
	       !jvm_has_code(jvm, frame_pc(top + 1)) && !jvm_step(jvm, &code, top, &caller);
}

static bool has_generated_code(const struct script_thread *thread)
{
	vec_for_each(frame, &thread->native->frames) {
		const struct code_range *range =
			layout_find(thread->reader.layout, frame_lookup_pc(frame));

		if (range && range->generated)
			return true;
	}
	return false;
}

static bool find_innermost(struct jvm *jvm, struct stack_frame *frame)
{
	const struct stack *native = jvm->thread->native;
	uint64_t sp = frame_sp(native->frames.items), thread;

	if (find_unwound(jvm, starts_in_native_codes_stub(jvm) ? sp + 1 : 0, frame))
		return true;
	thread = native->end != STACK_COMPLETE || native->has_gap ? find_thread(jvm, sp) : 0;
	return thread && read_anchor(jvm, thread + jvm_offset(jvm, THREAD_ANCHOR), frame);
}

/* Moves from a frame that native code has called, to the Java frame that called that code. */
static bool cross_native_code(struct jvm *jvm, const struct java_code *code,
			      struct stack_frame *frame)
{
	uint64_t sp = frame_sp(frame), wrapper;

	if (code->kind != CODE_ENTRY)
		return find_unwound(jvm, sp + 1, frame);
	wrapper = read_word(jvm->reader,
			    frame->regs.value[REGISTER_FP] + jvm->arch->hotspot.call_wrapper);
	if (!read_anchor(jvm, wrapper + jvm_offset(jvm, CALL_WRAPPER_ANCHOR), frame))
		return false;
	jvm->reader->failed |= frame_sp(frame) <= sp;
	return !jvm->reader->failed;
}

/* Appends the methods of one frame: all of them or none, unless there is no more room. */
static bool add_frame(struct jvm *jvm, const struct java_code *code,
		      const struct stack_frame *frame)
{
	struct script_thread *thread = jvm->thread;
	size_t before = thread->frames.count;
	bool whole = code->kind == CODE_INTERPRETER
			     ? add_interpreted(jvm, frame)
			     : code->kind != CODE_NMETHOD || add_compiled(jvm, code->blob, frame);

	if (!whole && thread->frames.count < thread->max_frames)
		thread->frames.count = before;
	script_thread_end_run(thread, frame_sp(frame));
	return whole;
}

/* Sets *end to the sp of the first frame that it could not read. */
static bool add_frames(struct jvm *jvm, struct stack_frame frame, uint64_t *end)
{
	bool called_java = false;

	for (;;) {
		struct java_code code = jvm_find_code(jvm, frame_pc(&frame));
		struct stack_frame caller;

		*end = frame_sp(&frame);
		if (!jvm_step(jvm, &code, &frame, &caller) || !add_frame(jvm, &code, &frame))
			return false;
		if (jvm_has_code(jvm, frame_pc(&caller))) {
			/* Such a stub is where a virtual thread's frames go on in the heap. */
			if (called_java && code.kind == CODE_STUB && !code.frame_size)
				return false;
			frame = caller;
		} else if (!cross_native_code(jvm, &code, &frame)) {
			break;
		}
		called_java = code.kind == CODE_INTERPRETER || code.kind == CODE_NMETHOD;
	}
	*end = UINT64_MAX;
	return !jvm->reader->failed;
}

bool hotspot_read_frames(const struct interpreter *interpreter, struct script_thread *thread)
{
	const struct stack *native = thread->native;
	struct stack_frame frame;
	struct jvm jvm;
	uint64_t end;
	bool whole;

	/* As it starts, the JVM has not yet touched the pages that say so. */
	if (!jvm_init(&jvm, interpreter, thread))
		return !has_generated_code(thread);
	if (!find_innermost(&jvm, &frame))
		return !thread->reader.failed;
	whole = add_frames(&jvm, frame, &end);
	/* A crash keeps the frame of the instruction that a thread was at. */
	vec_for_each(it, &native->frames)
		if (jvm_has_code(&jvm, frame_pc(it)) && frame_sp(it) < end &&
		    (thread->is_sample || !it->interrupted))
			vec_push(thread->replaced, it - native->frames.items);
	return whole;
}
