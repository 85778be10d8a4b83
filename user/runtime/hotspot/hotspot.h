/*
 * HotSpot, the JVM of OpenJDK. Java's frames are in the thread's own stack, and all run code that
 * the JVM has generated in its "code cache": the interpreter, stubs, and compiled methods. Each
 * piece of that code is a "blob" with a header. A compiled method's blob is an "nmethod".
 *
 * libjvm.so describes its structures to debuggers in a table, gHotSpotVMStructs. The file has the
 * table's names, but most of its offsets are filled in as the library is loaded. So we note where
 * each offset will be, and both the plan and the reader take it from the process.
 */
#pragma once

#include "runtime/interpreter.h"

#define JAVA_WORD ((int64_t)sizeof(uint64_t))

/* Bytes from an interpreted frame's frame pointer. struct hotspot_frames has the rest. */
#define FRAME_CALLER_SP (-8)
#define FRAME_LAST_SP (-16) /* as of a call; from 22 on, in words from the frame pointer */
#define FRAME_METHOD (-24)

/* The stub that guards entry to an nmethod may push this, just under its return address. */
#define FRAME_BARRIER_MARK (-1)

/* tables.c has HotSpot's name for each. */
enum hotspot_field {
	NO_FIELD,
	/* Every release has these. */
	THREAD_STACK_BASE,
	THREAD_STACK_SIZE,
	THREAD_ANCHOR,
	CALL_WRAPPER_ANCHOR,
	ANCHOR_SP,
	ANCHOR_PC,
	ANCHOR_FP,
	STUBS_START,
	STUBS_SIZE,
	ARRAY_LENGTH,
	ARRAY_ITEMS,
	HEAP_MEMORY,
	HEAP_SEGMENT_MAP,
	HEAP_SEGMENT_SHIFT,
	SPACE_LOW,
	SPACE_HIGH,
	BLOB_SIZE,
	BLOB_HEADER_SIZE,
	BLOB_FRAME_WORDS,
	BLOB_FRAME_COMPLETE,
	BLOB_DATA_OFFSET,
	NMETHOD_METHOD,
	NMETHOD_SERIAL,
	NMETHOD_STUB_OFFSET,
	NMETHOD_ORIGINAL_PC,
	NMETHOD_POINTS_OFFSET,
	POINT_PC,
	POINT_SCOPE,
	METHOD_BODY,
	BODY_POOL,
	BODY_NAME,
	BODY_WORDS,
	BODY_CODE_SIZE,
	POOL_CLASS,
	CLASS_NAME,
	SYMBOL_LENGTH,
	SYMBOL_TEXT,
	/* Some have these. */
	FIRST_OPTIONAL_FIELD,
	THREAD_LIST_LENGTH = FIRST_OPTIONAL_FIELD,
	THREAD_LIST_ITEMS,
	THREAD_NEXT,
	BLOB_CODE,
	BLOB_CODE_OFFSET,
	BLOB_MUTABLE_DATA,
	BLOB_RELOCATION_SIZE,
	NMETHOD_IMMUTABLE_DATA,
	NMETHOD_DEPENDENCIES_OFFSET,
	NMETHOD_SCOPES,
	NMETHOD_SCOPES_OFFSET,
	NMETHOD_METADATA_OFFSET,
	METHOD_FLAGS,
	BODY_FLAGS,
	POOL_SOURCE_FILE,
	CLASS_SOURCE_FILE,
	HOTSPOT_FIELDS,
};

enum hotspot_global {
	GLOBAL_VERSION,
	GLOBAL_CODE_LOW,
	GLOBAL_CODE_HIGH,
	GLOBAL_CODE_HEAPS,
	GLOBAL_INTERPRETER,
	GLOBAL_CALL_STUB_RETURN,
	/* Threads are in an array, or in early releases in a chain. */
	GLOBAL_THREAD_LIST,
	GLOBAL_FIRST_THREAD,
	HOTSPOT_GLOBALS,
};

enum hotspot_type {
	TYPE_HEAP_BLOCK,
	TYPE_BLOB,
	TYPE_NMETHOD,
	TYPE_POINT,
	TYPE_BODY,
	TYPE_POOL,
	HOTSPOT_TYPES
};

/*
 * The parts of an nmethod. A "point" is a place in its code, such as a call, that has a "scope": a
 * method, a bytecode in it, and the scope that it was inlined into. Scopes give a method by its
 * number in the metadata.
 */
enum hotspot_part {
	PART_CODE,
	PART_POINTS,
	PART_POINTS_END,
	PART_SCOPES,
	PART_METADATA,
	PARTS
};

/* A part is at the sum of these fields of the blob. With no pointer, that is the blob itself. */
struct part_place {
	enum hotspot_field pointer, offsets[2];
};

struct hotspot {
	struct interpreter interpreter;
	uint32_t version;
	struct {
		uint64_t offset_at; /* in the file's addresses; 0 if there is no such field */
		uint8_t size;
	} fields[HOTSPOT_FIELDS];
	uint64_t globals[HOTSPOT_GLOBALS]; /* addresses in the file */
	uint64_t sizes[HOTSPOT_TYPES];
	struct part_place parts[PARTS];
};

/*
 * HotSpot packs a number into up to five bytes. Each adds its value less hotspot_byte_bias(), 6
 * bits above the one before, and one below PACKED_MORE is the last.
 */
#define PACKED_MORE 192
#define PACKED_SHIFT 6

static inline int hotspot_byte_bias(const struct hotspot *hotspot)
{
	return hotspot->version >= 20;
}

#define POINT_SHIFT 4
#define POINT_SIZE (1 << POINT_SHIFT)
#define FREE_SEGMENT 0xff
#define MAX_FRAME_WORDS (1 << 20)
#define MAX_LINE_TABLE_SIZE 8192
#define KEPT_CODE_SIZE 160 /* from an interrupted instruction on */

static inline bool hotspot_has(const struct hotspot *hotspot, enum hotspot_field field)
{
	return hotspot->fields[field].offset_at;
}

static inline bool hotspot_chains_threads(const struct hotspot *hotspot)
{
	return !hotspot->globals[GLOBAL_THREAD_LIST];
}

/* tables.c: fills in all but the interpreter and version. False if something is missing. */
bool hotspot_read_tables(struct hotspot *hotspot, const struct exports *file);

/* plan.c */
void hotspot_write_plan(const struct interpreter *interpreter, struct plan *plan);

/* step.c */
bool hotspot_step(const struct interpreter *interpreter, struct script_thread *thread,
		  const struct stack_frame *frame, struct stack_frame *caller);

/* frames.c */
bool hotspot_read_frames(const struct interpreter *interpreter, struct script_thread *thread);
