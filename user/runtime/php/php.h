/* PHP 8.0 to 8.5. */
#pragma once

#include "runtime/interpreter.h"
#include "runtime/php/offsets.h"

struct php {
	struct interpreter interpreter;
	struct php_offsets at;
	uint64_t globals; /* the address in the file of the executor's */
};

void php_write_plan(const struct interpreter *interpreter, struct plan *plan);
bool php_read_frames(const struct interpreter *interpreter, struct script_thread *thread);
