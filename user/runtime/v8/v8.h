/*
 * V8, as Node builds it. A value is a word: either a Smi, which is a number in its upper half, or
 * the address of an object plus 1. An object's first word is its map, which has its type.
 *
 * A function's SharedFunctionInfo, called `shared` here, has its name and its script. It runs as
 * bytecode, as baseline code that keeps the interpreter's frame, or as code from one of two
 * optimising compilers, Maglev and TurboFan. A position is an offset in a script's source.
 */
#pragma once

#include "runtime/interpreter.h"

#define V8_WORD ((int64_t)sizeof(uint64_t))
#define V8_TAG 1
#define V8_WEAK 2 /* a further bit of a reference that does not keep its object alive */
/* The bits of an object's value that are fixed. */
#define V8_TAG_MASK ((int64_t)0xffff000000000007)

/* Bytes from the frame pointer. */
#define FRAME_MARKER (-8) /* twice the type of the frame; or a context, if it is a function's */
#define FRAME_FUNCTION (-16)
#define FRAME_BYTECODE (-32)
#define FRAME_BYTECODE_OFFSET (-40)

/*
 * Code that has no frame has its return address in one of the first words of the stack. A link
 * register takes the place of the first.
 */
#define RETURN_SLOTS 2

#define CODE_PAGE_SIZE (256 << 10)
#define DEOPTIMIZATION_EXIT_SIZE 4

/* Offsets that all releases share. These and the rest are from a value, and so less V8_TAG. */
enum {
	V8_MAP = -V8_TAG,
	V8_MAP_TYPE = 12 - V8_TAG,
	V8_ARRAY_LENGTH = 8 - V8_TAG,
	V8_ARRAY_DATA = 16 - V8_TAG,
	V8_STRING_LENGTH = 12 - V8_TAG,
	V8_STRING_DATA = 16 - V8_TAG,  /* or the string that it is made from */
	V8_STRING_OTHER = 24 - V8_TAG, /* a second part, a slice's start, or external data */
	V8_SCRIPT_SOURCE = 8 - V8_TAG,
	V8_SCRIPT_NAME = 16 - V8_TAG,
	V8_SCRIPT_LINE_OFFSET = 24 - V8_TAG,
	V8_SCRIPT_ID = 64 - V8_TAG,
	V8_SCOPE_LOCALS = 24 - V8_TAG,
	V8_SHARED_DATA = 8 - V8_TAG, /* its bytecode, or its baseline code */
	V8_DEBUG_INFO_SCRIPT = 24 - V8_TAG,
	V8_WRAPPED = 8 - V8_TAG, /* an InstructionStream's Code, and the like */
};

/* The bits of a string's type. */
enum {
	V8_INDIRECT = 1, /* it is made from other strings */
	V8_JOINED = 1,
	V8_EXTERNAL = 2,
	V8_SLICED = 3,
	V8_STRING_FORM = 7,
	V8_ONE_BYTE = 8,
	V8_UNCACHED = 16, /* only a C++ object knows where its external data is */
	V8_NOT_STRING = 128,
};

/* Indexes in optimised code's data for deoptimisation. An exit is where that can happen. */
#define V8_DATA_TRANSLATIONS 0
#define V8_DATA_INLINED_COUNT 1
#define V8_DATA_INLININGS(v8) ((v8)->at.data_shared + 1)
#define V8_DATA_EXITS_OFFSET(v8) ((v8)->at.data_shared + 2)
#define V8_DATA_FIRST_EXIT(v8) ((v8)->at.data_shared + 5)
enum {
	V8_EXIT_TRANSLATION = 1,
	V8_EXIT_PC,
	V8_EXIT_ITEMS
};

#define V8_KIND_MASK 15		/* of code's flags */
#define V8_MAX_INLINE_LOCALS 75 /* from which on a scope has a hash table of their names */
#define V8_MAX_TABLE (64 << 10)
#define V8_MAX_INLINED 256
#define V8_MAX_SCRIPTS 24 /* of a stack, whose sources are kept */
#define V8_NO_POSITION (-1)

/* What differs from one release to the next, and its v8dbg_ symbols do not all say. */
struct v8_release {
	int32_t major, minor;
	int32_t function_shared, shared_name, shared_script, scope_flags;
	int32_t bytecode_positions;
	int32_t stream_header; /* the bytes from the start of an object to its instructions */
	int32_t code_data, code_positions, code_flags, code_size;
	int32_t data_literals, data_shared;
	bool wraps_shared;
	int32_t safepoint_length, first_safepoint;
	const char *sizes, *widened, *operands; /* sizes.h */
};

struct v8 {
	struct interpreter interpreter;
	struct v8_release at;
	int32_t bytecode_data, scope_first_local;
	int32_t function_type, shared_type, scope_type, script_type, debug_info_type, oddball_type;
	int32_t bytecode_type, bytes_type, trusted_bytes_type, code_type;
	int32_t stream_type; /* of the object that has instructions, which in Node 18 is the Code */
	int32_t baseline_kind; /* Maglev's is the next */
	int32_t entry_frame, construct_entry_frame, internal_frame, stub_frame;
	int32_t wasm_frame, regexp_frame;
};

/* plan.c */

/*
 * It tells script_thread_found() the object that has the instruction at a pc, or 0 for built-in
 * code; and for numbers under V8_MAX_SCRIPTS, the scripts whose sources it has kept.
 */
void v8_write_plan(const struct interpreter *interpreter, struct plan *plan);

/* frames.c */

bool v8_read_frames(const struct interpreter *interpreter, struct script_thread *thread);
