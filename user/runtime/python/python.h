/* CPython 3.9 to 3.14. */
#pragma once

#include "runtime/interpreter.h"
#include "runtime/python/offsets.h"

struct python {
	struct interpreter interpreter;
	struct python_offsets at;
	uint64_t runtime, code_type, text_type, bytes_type; /* addresses in the file */
};

/* The registers of its plans. */
enum {
	INTERPRETER = FT_PLAN_FREE,
	STATE,
	OUR_STATE,
	CFRAME,
	FRAME,
	CODE,
	OBJECT,
	SIZE,
	PYTHON_FREE_REGISTER,
};

/* frames.c */

/* Keeps the text that a member of the object in the register `base` points to. */
void python_plan_text(struct plan *plan, const struct python_offsets *at, int base, int64_t member);
/* Keeps the code of FRAME, and loads it into CODE. */
void python_plan_code(struct plan *plan, const struct python_offsets *at);
/* NULL if the object is no text. */
const char *python_read_text(const struct python *python, struct script_thread *thread,
			     uint64_t object);
/* Appends a frame, as it was at an offset in its code. */
bool python_read_code(const struct python *python, struct script_thread *thread, uint64_t frame,
		      int64_t offset);

void python_write_plan(const struct interpreter *interpreter, struct plan *plan);
bool python_read_frames(const struct interpreter *interpreter, struct script_thread *thread);
/* Calls `visit` with the thread's state in each interpreter that it has one in, until it is false.
 */
bool python_each_state(const struct python *python, struct script_thread *thread,
		       bool (*visit)(const struct python *, struct script_thread *,
				     uint64_t state));

/* lines.c */

/* The line of the instruction `offset` bytes into a code object with that table; 0 if it has none.
 */
uint32_t python_line(int minor, const void *table, size_t size, int32_t first_line, int64_t offset);

/* gil.c */

bool python_holds_gil(const struct interpreter *interpreter, struct script_thread *thread);
void python_remark(struct scene *scene);
