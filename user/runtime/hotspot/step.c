/*
 * Steps from a frame in the code cache to its caller. An interpreted frame has a frame pointer. A
 * compiled one has a fixed size, and saves the frame pointer only to use that register for data.
 */
#include "runtime/hotspot/jvm.h"

#define MAX_STUB_FRAME_SIZE 1024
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

static bool has_link(const struct jvm *jvm)
{
	return runtime_link(jvm->arch) != REGISTER_NONE;
}

/* 0 if it is not known. */
static uint64_t link_of(const struct jvm *jvm, const struct stack_frame *frame)
{
	return register_known(&frame->regs, runtime_link(jvm->arch))
		       ? runtime_unsigned(jvm->arch, frame->regs.value[runtime_link(jvm->arch)])
		       : 0;
}

/* For a caller whose sp is `end`. Under the return address is its frame pointer, if `saved`. */
static bool return_to(struct jvm *jvm, const struct stack_frame *frame, uint64_t end, bool saved,
		      struct stack_frame *caller)
{
	*caller = (struct stack_frame){};
	register_set(&caller->regs, REGISTER_SP, end);
	register_set(&caller->regs, REGISTER_PC,
		     runtime_unsigned(jvm->arch,
				      read_word(jvm->reader, end - FRAME_END + FRAME_RETURN)));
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

/* For a frame of `size` bytes that has neither its return address nor a frame pointer yet. */
static bool return_to_link(struct jvm *jvm, const struct stack_frame *frame, uint64_t size,
			   struct stack_frame *caller)
{
	*caller = (struct stack_frame){};
	register_set(&caller->regs, REGISTER_SP, frame_sp(frame) + size);
	register_set(&caller->regs, REGISTER_PC, link_of(jvm, frame));
	register_set(&caller->regs, REGISTER_FP, frame_fp(frame));
	return jvm_has_code(jvm, frame_pc(caller));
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

bool jvm_frame_is_built(const struct jvm *jvm, const struct stack_frame *frame)
{
	return frame_sp(frame) <= frame_fp(frame) + jvm->arch->hotspot.fixed_part;
}

uint64_t jvm_bytecode_register(const struct jvm *jvm, const struct stack_frame *frame)
{
	enum reg reg = jvm->arch->hotspot.bytecode_register;

	return register_known(&frame->regs, reg) ? frame->regs.value[reg] : 0;
}

/*
 * As a method is entered or left, the frame pointer is its caller's. That will do if the caller is
 * interpreted, and otherwise may point to any older frame.
 */
static bool owns_frame_pointer(struct jvm *jvm, const struct stack_frame *frame)
{
	uint64_t value = jvm_bytecode_register(jvm, frame), last_sp;

	/* A frame has a last sp only during a call. */
	if (has_link(jvm))
		return jvm_interprets(jvm, link_of(jvm, frame)) ||
		       !read_word(jvm->reader, frame_fp(frame) + FRAME_LAST_SP);
	/* With no link register, the one for the bytecode has the caller's sp during a call. */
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
	    (frame->interrupted ? !owns_frame_pointer(jvm, frame)
				: !jvm_frame_is_built(jvm, frame)))
		return false;
	/* An interpreted caller's sp may be lower than it was for the call, and is not needed. */
	if (has_link(jvm) && jvm_interprets(jvm, frame_pc(caller)))
		return true;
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
	if (instruction->access_count && instruction->accesses->base == REGISTER_SP)
		return -instruction->accesses->writeback;
	return instruction->kind == INSTRUCTION_COPY && instruction->destination == REGISTER_SP &&
			       instruction->source == REGISTER_SP
		       ? -instruction->addend
		       : 0;
}

/* Whether it saves or restores the link register, which goes with the frame pointer. */
static bool moves_link(const struct jvm *jvm, const struct instruction *instruction)
{
	return has_link(jvm) && instruction->second == runtime_link(jvm->arch) &&
	       instruction->accesses->base == REGISTER_SP;
}

/* How much of its frame an interrupted method has. */
struct partial_frame {
	uint64_t size;
	bool in_link; /* the return address is in that register, and not in the frame */
};

/* Goes by the code that is about to run. False if that does not tell. */
static bool read_partial_frame(struct jvm *jvm, const struct java_code *code, uint64_t pc,
			       struct partial_frame *partial)
{
	uint64_t complete = jvm_field(jvm, code->blob, BLOB_FRAME_COMPLETE);
	uint64_t body =
		jvm_part(jvm, code->blob, PART_CODE) + (complete < INT16_MAX ? complete : 0);
	uint8_t bytes[KEPT_CODE_SIZE];
	struct instruction next;
	bool link_moves = false;
	int64_t grown = 0;

	*partial = (struct partial_frame){ .size = code->frame_size };
	if (!read_bytes(jvm->reader, pc, bytes, sizeof(bytes)))
		return false;
	for (size_t at = 0, count = 0;
	     pc < body ? pc + at < body : count < jvm->arch->hotspot.epilogue_instructions;
	     at += next.size, count++) {
		if (!runtime_cpu(jvm->arch)->decode(bytes + at, sizeof(bytes) - at, pc + at, &next))
			return pc >= body;
		if (pc >= body && next.kind == INSTRUCTION_RETURN) {
			*partial = (struct partial_frame){ (has_link(jvm) ? 0 : JAVA_WORD) - grown,
							   has_link(jvm) && !link_moves };
			return true;
		}
		if (pc >= body && (next.kind == INSTRUCTION_CALL || next.kind == INSTRUCTION_JUMP ||
				   next.kind == INSTRUCTION_LEAVE || next.kind == INSTRUCTION_TRAP))
			break;
		/* The size of a very large frame goes through a register. */
		if (has_link(jvm) && !growth(&next) && next.written & REGISTER_BIT(REGISTER_SP))
			return pc >= body && !grown;
		grown += growth(&next);
		link_moves |= moves_link(jvm, &next);
	}
	if (pc < body)
		*partial = (struct partial_frame){ code->frame_size - grown, link_moves };
	return true;
}

/*
 * Where a call leaves no return address on the stack, C2 pushes one before it calls native code,
 * above a zero. That is not part of the frame's size. The least of frames looks the same in a
 * recursion, but makes no such call.
 */
static bool has_pushed_own_pc(const struct jvm *jvm, const struct java_code *code,
			      const struct stack_frame *frame)
{
	struct reader reader = *jvm->reader;

	return has_link(jvm) && !frame->interrupted &&
	       (code->kind == CODE_STUB || code->frame_size > FRAME_END) &&
	       read_word(&reader, frame_sp(frame) + FRAME_RETURN) == frame_pc(frame) &&
	       !read_word(&reader, frame_sp(frame) + FRAME_LINK);
}

static bool step_by_size(struct jvm *jvm, const struct java_code *code,
			 const struct stack_frame *frame, struct stack_frame *caller)
{
	if (frame->sp_at_least)
		return false;
	return (has_pushed_own_pc(jvm, code, frame) &&
		return_to_java(jvm, frame, code->frame_size + FRAME_END, caller)) ||
	       return_to_java(jvm, frame, code->frame_size, caller);
}

static bool step_compiled(struct jvm *jvm, const struct java_code *code,
			  const struct stack_frame *frame, struct stack_frame *caller)
{
	struct partial_frame partial;

	if (!frame->interrupted)
		return step_by_size(jvm, code, frame, caller);
	return read_partial_frame(jvm, code, frame_pc(frame), &partial) &&
	       partial.size <= code->frame_size &&
	       (partial.in_link ? return_to_link : return_to_java)(jvm, frame, partial.size,
								   caller);
}

/* Whether the two words before `end` are a frame pointer and what the link register has. */
static bool has_saved_link(const struct jvm *jvm, const struct stack_frame *frame, uint64_t end)
{
	struct reader reader = *jvm->reader;

	return runtime_unsigned(jvm->arch, read_word(&reader, end - FRAME_END + FRAME_RETURN)) ==
	       link_of(jvm, frame);
}

/* For a stub that has made no call, so that the link register still has its caller. */
static bool step_leaf_stub(struct jvm *jvm, const struct java_code *code,
			   const struct stack_frame *frame, struct stack_frame *caller)
{
	uint64_t link = link_of(jvm, frame);

	if (!jvm_has_code(jvm, link) || (code->blob && jvm_find_code(jvm, link).blob == code->blob))
		return false;
	/* All calls of a kind return to one place in the interpreter, so its frames look alike. */
	if (has_frame_pointer(frame) && has_saved_link(jvm, frame, frame_fp(frame) + FRAME_END) &&
	    !(jvm_interprets(jvm, link) && jvm_frame_is_built(jvm, frame)) &&
	    frame_fp(frame) - frame_sp(frame) <= MAX_STUB_FRAME_SIZE)
		return follow_frame_pointer(jvm, frame, caller);
	if (code->frame_size && has_saved_link(jvm, frame, frame_sp(frame) + code->frame_size))
		return return_to_java(jvm, frame, code->frame_size, caller);
	if (has_saved_link(jvm, frame, frame_sp(frame) + FRAME_END) &&
	    return_to_java(jvm, frame, FRAME_END, caller) && frame_fp(caller) == frame_fp(frame))
		return true;
	return return_to_link(jvm, frame, 0, caller);
}

/* A stub that was interrupted has pushed nothing, or just the frame pointer, or all of its frame.
 */
static bool step_interrupted_stub(struct jvm *jvm, const struct java_code *code,
				  const struct stack_frame *frame, struct stack_frame *caller)
{
	if (has_link(jvm))
		return step_leaf_stub(jvm, code, frame, caller);
	return return_to_java(jvm, frame, JAVA_WORD, caller) ||
	       (return_to_java(jvm, frame, FRAME_END, caller) &&
		frame_fp(caller) == frame_fp(frame));
}

static bool step_stub(struct jvm *jvm, const struct java_code *code,
		      const struct stack_frame *frame, struct stack_frame *caller)
{
	if (frame->interrupted && step_interrupted_stub(jvm, code, frame, caller))
		return true;
	if (code->frame_size)
		return step_by_size(jvm, code, frame, caller);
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
