/*
 * Go. Its frames are native, but are named and unwound by its own table. In the runtime's terms, a
 * `g` is a goroutine and an `m` a thread. A thread runs its current goroutine on that one's stack;
 * the scheduler and C on its system stack, which is that of its `g0`; and signal handlers on a
 * third.
 */
#pragma once

#include "runtime/go/table.h"
#include "runtime/interpreter.h"
#include "unwind/unwind.h"

/* Offsets that Go's compiler and linker know, and that no release has changed. */
enum {
	G_STACK_START = 0,
	G_STACK_END = 8,
	G_PANIC = 32,
	G_M = 48,
	G_SAVED_SP = 56,
	G_SAVED_PC = 64,
	M_G0 = 0,
};

#define GO_MAX_MESSAGE 1000
#define GO_MAX_PANICS 3 /* of those that a goroutine has under way */
#define PANIC_LINK 16	/* from a panic's value to the address of the one before */

/* Those that change. They are read from the instructions that use them. */
struct go_offsets {
	int64_t tls_g;	   /* from the thread pointer to the g whose stack the thread is on */
	uint64_t tls_slot; /* in a library: the address where the loader puts that, instead */
	int64_t m_current_g, m_signal_g;
	int64_t g_saved_link;	  /* 0 if the CPU has no link register */
	int64_t cgo_g, cgo_depth; /* in asmcgocall's frame: a g, and how deep it was in its stack */
};

/* The runtime's functions that are not unwound as the others are. */
enum go_landmark {
	GO_SYSTEMSTACK,
	GO_MORESTACK,
	GO_MCALL,
	GO_ASMCGOCALL,
	GO_CGOCALLBACK,
	GO_SIGTRAMP,
	GO_SIGRETURN,
	GO_SAVE_G,
	GO_SIGPANIC,
	GO_ASYNC_PREEMPT,
	GO_DEFERRETURN,
	GO_LANDMARKS,
};

struct go {
	struct interpreter interpreter;
	struct go_table *table; /* which is `storage`: reading it changes its cache */
	struct go_function landmarks[GO_LANDMARKS]; /* of size 0 if not found */
	bool unwinds;				    /* we have the offsets */
	struct go_offsets at;
	struct go_table storage[];
};

static inline bool go_is_in(const struct go *go, enum go_landmark landmark, uint64_t address)
{
	return address - go->landmarks[landmark].entry < go->landmarks[landmark].size;
}

/* names.c, unwind.c and plan.c, for struct runtime. */
enum described go_describe(const struct interpreter *interpreter, uint64_t address, bool is_call,
			   struct frame frame, struct arena *arena, struct backtrace *out);
int go_unwind(const struct interpreter *interpreter, const struct address_space *space,
	      uint64_t bias, struct stack_frame *frame, struct stack_frame *caller);
void go_write_plan(const struct interpreter *interpreter, struct plan *plan);

/* The goroutine that a thread is running, whichever stack it is on; or 0. */
uint64_t go_current_g(const struct go *go, struct reader *reader, uint64_t bias,
		      const struct registers *regs);

/* deaths.c, for struct runtime. */
bool go_find_origin(const struct snapshot *snapshot, const struct address_space *space,
		    struct origin *origin);
bool go_explain(struct scene *scene, enum cause_kind kind);
void go_remark(struct scene *scene);

/* messages.c. These give NULL if it cannot be read. `frame` is that of throw() or fatal(). */
const char *go_panic_message(const struct go *go, struct reader *reader, uint64_t bias, uint64_t g,
			     struct arena *arena);
const char *go_throw_message(const struct go *go, struct reader *reader, uint64_t bias,
			     const struct stack_frame *frame, struct arena *arena);
