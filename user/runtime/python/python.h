/* CPython 3.9 to 3.14. */
#pragma once

#include "runtime/interpreter.h"
#include "runtime/python/offsets.h"

struct python {
	struct interpreter interpreter;
	struct python_offsets at;
	uint64_t runtime, code_type, text_type, bytes_type; /* addresses in the file */
};

/* frames.c */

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

void python_remark(struct scene *scene);
