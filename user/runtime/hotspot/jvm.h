/* One JVM's memory, as a thread's reader has it. A read that fails sets the reader's `failed`. */
#pragma once

#include "runtime/hotspot/hotspot.h"

struct jvm {
	const struct hotspot *hotspot;
	const struct runtime_arch *arch;
	struct script_thread *thread;
	struct reader *reader;
	uint64_t code_low, code_high, interpreter_low, interpreter_size, call_stub_return;
	uint32_t offsets[HOTSPOT_FIELDS]; /* each plus 1, once it has been read */
};

enum code_kind {
	CODE_UNKNOWN,
	CODE_ENTRY, /* the stub by which the JVM calls Java */
	CODE_INTERPRETER,
	CODE_NMETHOD,
	CODE_STUB,
};

/* What is at an address in the code cache. */
struct java_code {
	enum code_kind kind;
	uint64_t blob;
	uint64_t frame_size; /* with the return address; 0 if it has no fixed size */
};

/* jvm.c */

/* False if the JVM has not yet generated any code, or if that cannot be read. */
bool jvm_init(struct jvm *jvm, const struct interpreter *interpreter, struct script_thread *thread);
uint64_t jvm_offset(struct jvm *jvm, enum hotspot_field field);
uint64_t jvm_field(struct jvm *jvm, uint64_t base, enum hotspot_field field);
uint64_t jvm_global(struct jvm *jvm, enum hotspot_global global);
uint64_t jvm_part(struct jvm *jvm, uint64_t blob, enum hotspot_part part);
struct java_code jvm_find_code(struct jvm *jvm, uint64_t pc);

static inline bool jvm_has_code(const struct jvm *jvm, uint64_t address)
{
	return address >= jvm->code_low && address < jvm->code_high;
}

static inline bool jvm_interprets(const struct jvm *jvm, uint64_t address)
{
	return address - jvm->interpreter_low < jvm->interpreter_size;
}

/* step.c */

bool jvm_step(struct jvm *jvm, const struct java_code *code, const struct stack_frame *frame,
	      struct stack_frame *caller);
/* Whether an interpreted frame has all of its fixed part. */
bool jvm_frame_is_built(const struct jvm *jvm, const struct stack_frame *frame);
/* The interpreter's register for its place, or 0 if that is not known. */
uint64_t jvm_bytecode_register(const struct jvm *jvm, const struct stack_frame *frame);

/* methods.c */

#define NO_BYTECODE UINT32_MAX

/* The address of a method's first bytecode, and how many bytes of them it has. */
uint64_t jvm_bytecodes(struct jvm *jvm, uint64_t method, uint64_t *size);
/* Appends a method's frame, unless Java's own traces hide it. False as read_frames() would be. */
bool jvm_add_method(struct jvm *jvm, uint64_t method, uint32_t bytecode, bool inlined);
/* Reads a packed number, and moves past it. */
uint32_t jvm_unpack(struct jvm *jvm, uint64_t *at);
