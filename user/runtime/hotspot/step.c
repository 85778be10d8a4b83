/*
 * Steps from a frame in the code cache to its caller. An interpreted frame has a frame pointer. A
 * compiled one has a fixed size, and saves the frame pointer only to use that register for data.
 */
#include "base/text.h"
#include "hotspot_frames.h"
#include "runtime/hotspot/jvm.h"

#define EPILOGUE_INSTRUCTIONS 4
/* The most that a callee's variables can put between its caller's sp and its own. */
#define MAX_LOCALS_SIZE (UINT16_MAX * JAVA_WORD)

static uint64_t frame_fp(const struct stack_frame *frame)
{
	return frame->regs.value[REGISTER_FP];
}

static bool has_frame_pointer(const struct stack_frame *frame)
{
	return register_known(&frame->regs, REGISTER_FP) && frame_fp(frame) >= frame_sp(frame) &&
	       frame_fp(frame) % JAVA_WORD == 0;
}

/* For a caller whose sp is `end`. Under the return address is its frame pointer, if `saved`. */
static bool return_to(struct jvm *jvm, const struct stack_frame *frame, uint64_t end, bool saved,
		      struct stack_frame *caller)
{
	*caller = (struct stack_frame){};
	register_set(&caller->regs, REGISTER_SP, end);
	register_set(&caller->regs, REGISTER_PC,
		     read_word(jvm->reader, end - FRAME_END + FRAME_RETURN));
	if (saved)
		register_set(&caller->regs, REGISTER_FP,
			     read_word(jvm->reader, end - FRAME_END + FRAME_LINK));
	else if (register_known(&frame->regs, REGISTER_FP))
		register_set(&caller->regs, REGISTER_FP, frame_fp(frame));
	return !jvm->reader->failed && end > frame_sp(frame);
}

/* For a frame that has `size` bytes so far, with the return address. */
static bool return_to_java(struct jvm *jvm, const struct stack_frame *frame, uint64_t size,
			   struct stack_frame *caller)
{
	return return_to(jvm, frame, frame_sp(frame) + size, size > JAVA_WORD, caller) &&
	       jvm_has_code(jvm, frame_pc(caller));
}

static bool follow_frame_pointer(struct jvm *jvm, const struct stack_frame *frame,
				 struct stack_frame *caller)
{
	return has_frame_pointer(frame) &&
	       return_to(jvm, frame, frame_fp(frame) + FRAME_END, true, caller);
}

static bool returns_to_native(const struct jvm *jvm, const struct stack_frame *caller)
{
	const struct code_range *range = layout_find(jvm->reader->layout, frame_lookup_pc(caller));

	return range && !jvm_has_code(jvm, frame_pc(caller));
}

bool jvm_frame_is_built(const struct stack_frame *frame)
{
	return frame_sp(frame) <= frame_fp(frame) + FRAME_FIXED_PART;
}

uint64_t jvm_bytecode_register(const struct jvm *jvm, const struct stack_frame *frame)
{
	arch_for_each_register(info, jvm->hotspot->arch)
		if (streq(info->name, BYTECODE_REGISTER) && register_known(&frame->regs, info->reg))
			return frame->regs.value[info->reg];
	return 0;
}

/*
 * As a method is entered or left, the frame pointer is its caller's. That will do if the caller is
 * interpreted, and otherwise may point to any older frame.
 */
static bool owns_frame_pointer(struct jvm *jvm, const struct stack_frame *frame)
{
	uint64_t value = jvm_bytecode_register(jvm, frame), last_sp;

	if (jvm_has_code(jvm, value))
		return jvm_interprets(jvm, value);
	if (value < frame_sp(frame) ||
	    value > MIN(frame_fp(frame), frame_sp(frame) + MAX_LOCALS_SIZE))
		return true;
	last_sp = read_word(jvm->reader, frame_fp(frame) + FRAME_LAST_SP);
	return !last_sp || value == last_sp || value == frame_fp(frame) + last_sp * JAVA_WORD;
}

static bool step_interpreted(struct jvm *jvm, const struct stack_frame *frame,
			     struct stack_frame *caller)
{
	uint64_t slot = frame_fp(frame) + FRAME_CALLER_SP, sp;

	if (!follow_frame_pointer(jvm, frame, caller) || !jvm_has_code(jvm, frame_pc(caller)) ||
	    (frame->interrupted ? !owns_frame_pointer(jvm, frame) : !jvm_frame_is_built(frame)))
		return false;
	/* The callee's variables are above its return address, so it notes where they end. */
	sp = slot >= frame_sp(frame) ? read_word(jvm->reader, slot)
				     : jvm_bytecode_register(jvm, frame);
	if (sp - frame_sp(caller) > MAX_LOCALS_SIZE)
		return false;
	register_set(&caller->regs, REGISTER_SP, sp);
	return true;
}

/* How many bytes an instruction adds to the stack. */
static int64_t growth(const struct instruction *instruction)
{
	if (instruction->kind == INSTRUCTION_PUSH || instruction->kind == INSTRUCTION_POP)
		return instruction->kind == INSTRUCTION_PUSH ? JAVA_WORD : -JAVA_WORD;
	return instruction->kind == INSTRUCTION_COPY && instruction->destination == REGISTER_SP &&
			       instruction->source == REGISTER_SP
		       ? -instruction->addend
		       : 0;
}

/* How much of its frame an interrupted method has, by the code that is about to run. 0 if unknown.
 */
static uint64_t size_so_far(struct jvm *jvm, const struct java_code *code, uint64_t pc)
{
	uint64_t complete = jvm_field(jvm, code->blob, BLOB_FRAME_COMPLETE);
	uint64_t body =
		jvm_part(jvm, code->blob, PART_CODE) + (complete < INT16_MAX ? complete : 0);
	uint8_t bytes[KEPT_CODE_SIZE];
	struct instruction next;
	int64_t grown = 0;

	if (!read_bytes(jvm->reader, pc, bytes, sizeof(bytes)))
		return 0;
	for (size_t at = 0, count = 0; pc < body ? pc + at < body : count < EPILOGUE_INSTRUCTIONS;
	     at += next.size, count++) {
		if (!jvm->hotspot->arch->decode(bytes + at, sizeof(bytes) - at, pc + at, &next))
			return pc < body ? 0 : code->frame_size;
		if (pc >= body && next.kind == INSTRUCTION_RETURN)
			return JAVA_WORD - grown;
		if (pc >= body && (next.kind == INSTRUCTION_CALL || next.kind == INSTRUCTION_JUMP ||
				   next.kind == INSTRUCTION_LEAVE || next.kind == INSTRUCTION_TRAP))
			break;
		grown += growth(&next);
	}
	return code->frame_size - (pc < body ? grown : 0);
}

static bool step_compiled(struct jvm *jvm, const struct java_code *code,
			  const struct stack_frame *frame, struct stack_frame *caller)
{
	uint64_t size =
		frame->interrupted ? size_so_far(jvm, code, frame_pc(frame)) : code->frame_size;

	return size && size <= code->frame_size && return_to_java(jvm, frame, size, caller);
}

/* A stub that was interrupted has pushed nothing, or just the frame pointer, or all of its frame.
 */
static bool step_stub(struct jvm *jvm, const struct java_code *code,
		      const struct stack_frame *frame, struct stack_frame *caller)
{
	if (frame->interrupted && (return_to_java(jvm, frame, JAVA_WORD, caller) ||
				   (return_to_java(jvm, frame, FRAME_END, caller) &&
				    frame_fp(caller) == frame_fp(frame))))
		return true;
	if (code->frame_size)
		return return_to_java(jvm, frame, code->frame_size, caller);
	if (!follow_frame_pointer(jvm, frame, caller))
		return false;
	if (frame_pc(caller) == (uint64_t)FRAME_BARRIER_MARK) {
		register_set(&caller->regs, REGISTER_PC, read_word(jvm->reader, frame_sp(caller)));
		register_set(&caller->regs, REGISTER_SP, frame_sp(caller) + JAVA_WORD);
	}
	return jvm_has_code(jvm, frame_pc(caller)) ||
	       (!frame->interrupted && returns_to_native(jvm, caller));
}

bool jvm_step(struct jvm *jvm, const struct java_code *code, const struct stack_frame *frame,
	      struct stack_frame *caller)
{
	switch (code->kind) {
	case CODE_ENTRY:
		return follow_frame_pointer(jvm, frame, caller) && returns_to_native(jvm, caller);
	case CODE_INTERPRETER:
		return step_interpreted(jvm, frame, caller);
	case CODE_NMETHOD:
		return step_compiled(jvm, code, frame, caller);
	case CODE_STUB:
		return step_stub(jvm, code, frame, caller);
	default:
		return false;
	}
}

bool hotspot_step(const struct interpreter *interpreter, struct script_thread *thread,
		  const struct stack_frame *frame, struct stack_frame *caller)
{
	struct java_code code;
	struct jvm jvm;

	if (!jvm_init(&jvm, interpreter, thread))
		return false;
	code = jvm_find_code(&jvm, frame_pc(frame));
	return jvm_step(&jvm, &code, frame, caller);
}
