/* Ruby (MRI) 3.1 to 4.0. Each file here has a part of the plan, and the decoder of what that keeps.
 */
#pragma once

#include "runtime/interpreter.h"
#include "runtime/ruby/offsets.h"

struct ruby {
	struct interpreter interpreter;
	struct ruby_offsets at;
	uint64_t vm;	  /* the address in the file of a pointer to it */
	uint64_t symbols; /* the same of the table of symbols itself; 0 if the file is stripped */
};

enum ruby_register {
	RUBY_VM = FT_PLAN_FREE,
	RUBY_RACTOR,
	RUBY_FIRST_THREAD,
	RUBY_THREAD,
	RUBY_CONTEXT,
	RUBY_PAGES, /* of the table of symbols */
	RUBY_FRAME,
	RUBY_LAST_FRAME,
	RUBY_BODY,
	RUBY_POSITION,
	RUBY_OBJECT,
	RUBY_INDEX,
	RUBY_SIZE,
};

/* threads.c */

/* Sets RUBY_VM and RUBY_CONTEXT, or goes to the label if Ruby does not know the thread. */
void ruby_plan_context(const struct ruby *ruby, struct plan *plan, int unknown);
/* The execution context of the thread's current fiber, or 0. */
uint64_t ruby_find_context(const struct ruby *ruby, struct script_thread *thread);

/* frames.c */

void ruby_write_plan(const struct interpreter *interpreter, struct plan *plan);
bool ruby_read_frames(const struct interpreter *interpreter, struct script_thread *thread);

/* lines.c */

/* Keeps the line of the word RUBY_POSITION of RUBY_BODY's instructions. */
void ruby_plan_line(const struct ruby_offsets *at, struct plan *plan);
/* 0 if it cannot be read. */
uint32_t ruby_read_line(const struct ruby_offsets *at, struct reader *reader, uint64_t body,
			uint64_t position);

/* names.c. The decoders return NULL for a name that cannot be read, and clear `failed`. */

/* These keep and mark the name that RUBY_OBJECT has. The last takes an ID, and RUBY_PAGES. */
void ruby_plan_string(const struct ruby_offsets *at, struct plan *plan);
void ruby_plan_path(const struct ruby_offsets *at, struct plan *plan);
void ruby_plan_symbol(const struct ruby_offsets *at, struct plan *plan);
/* Sets RUBY_PAGES from RUBY_VM. */
void ruby_plan_pages(const struct ruby *ruby, struct plan *plan);

const char *ruby_read_string(const struct ruby_offsets *at, struct script_thread *thread,
			     uint64_t object);
const char *ruby_read_path(const struct ruby_offsets *at, struct script_thread *thread,
			   uint64_t object);
const char *ruby_read_symbol(const struct ruby *ruby, struct script_thread *thread, uint64_t id);

void ruby_remark(struct scene *scene);
