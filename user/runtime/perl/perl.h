/* Perl 5, in the releases that offsets.in lists. */
#pragma once

#include "runtime/interpreter.h"
#include "runtime/perl/offsets.h"

struct perl {
	struct interpreter interpreter;
	/* Without threads, the interpreter's members are variables: `at` then has their addresses.
	 */
	bool has_threads;
	struct perl_offsets at;
	uint64_t first_interpreter, thread_key; /* addresses in the file */
};

enum perl_register {
	PERL_INTERPRETER = FT_PLAN_FREE,
	PERL_STACK,
	PERL_CONTEXT,
	PERL_CONTEXTS_LEFT,
	PERL_STATEMENT,
	PERL_RETURN,  /* the operation after the frame's call; 0 for the innermost frame */
	PERL_RUNNING, /* the innermost frame's operation; 0 for the others */
	PERL_SUB,
	PERL_ROOT,
	PERL_OPERATION,
	PERL_OPERATIONS_LEFT,
	PERL_OBJECT,
	PERL_BODY,
	PERL_KEY,
	PERL_NUMBER,
};

/* Where a frame is: the members are as the registers of the same names. */
struct perl_place {
	uint64_t statement, return_to, running;
};

/* A thread's native loops, from the innermost out. Set all but the last member. */
struct perl_loops {
	const struct perl_offsets *at;
	const struct script_thread *thread;
	uint64_t jump_buffer;
	size_t next_frame;
};

/* An address in the native frame of the next loop, or 0. */
uint64_t perl_next_loop(struct perl_loops *loops);

void perl_write_plan(const struct interpreter *interpreter, struct plan *plan);
bool perl_read_frames(const struct interpreter *interpreter, struct script_thread *thread);

/* Each plan_ keeps what the read_ after it needs. Those give 0 or NULL, and clear `failed`. */

void perl_plan_line(const struct perl_offsets *at, struct plan *plan);
uint32_t perl_read_line(const struct perl_offsets *at, struct reader *reader,
			struct perl_place place);

void perl_plan_file(const struct perl *perl, struct plan *plan);
const char *perl_read_file(const struct perl *perl, struct script_thread *thread,
			   uint64_t statement);

void perl_plan_sub_name(const struct perl_offsets *at, struct plan *plan);
const char *perl_read_sub_name(const struct perl_offsets *at, struct script_thread *thread,
			       uint64_t sub);
