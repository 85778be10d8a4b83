/*
 * A runtime that keeps frames of its own, as one file builds it.
 *
 * To add one, give its struct runtime a `language` and these three, as python/ does:
 * 1. recognise() looks for its exported symbols, and picks the offsets for that version.
 *    tools/offsets makes a table of those from headers. If the version or the build is not one that
 *    it is sure of, it sets `problem`: a wrong name is worse than none.
 * 2. write_plan() tells the kernel which memory to keep (plan.h).
 * 3. read_frames() follows the same pointers in what was kept (reader.h), and appends the frames.
 *    That memory may be corrupt, and cut off anywhere.
 * Crashes, profiles, jstack() and the daemon then have its frames. Add its releases to
 * tools/packages/conda, tests like tests/e2e/test_python.py, and its row to docs/languages.md.
 */
#pragma once

#include "base/map.h"
#include "elf/exports.h"
#include "model/native_stack.h"
#include "runtime/arch.h"
#include "runtime/plan.h"
#include "runtime/reader.h"
#include "runtime/runtime.h"

/* The first member of a runtime's own structure, which is one allocation. */
struct interpreter {
	const struct runtime *runtime;
	const struct runtime_arch *arch;
	char problem[128]; /* why it gives no frames, as words that follow the file's path; or "" */
};

/*
 * A run is the frames that one call of the interpreter's native loop is running. Its last, the
 * outermost, says which native frame that is, and the whole run goes just before that one.
 */
struct script_frame {
	const char *function, *file; /* NULL if not known */
	uint32_t line;
	bool inlined;
	bool ends_run;
	/* Any address in that native frame. With 0, it is the next of the runtime's `loops`. */
	uint64_t stack_address;

	/* A runtime leaves these two to stack/scripts.h. */
	enum language language;
	size_t native;
};

typedef VEC(struct script_frame) script_frame_vec;
typedef VEC(size_t) index_vec;

/* What read_frames() works on. */
struct script_thread {
	struct reader reader;
	uint64_t bias; /* of the interpreter's file */
	const struct registers *regs;
	struct arena *arena;	 /* for names */
	script_frame_vec frames; /* innermost first */
	size_t max_frames;

	/* What it has made of the process's sources: see FT_PLAN_KEEP_ONCE. Values get free(). */
	struct map *sources;

	/* These are for a runtime that generates code. */
	const struct stack *native;
	bool is_sample;
	struct memo *memo;   /* for memo.h; or NULL */
	index_vec *replaced; /* it adds, in order, the native frames that its own stand for */
};

/* Appends a frame. False if there are enough, and read_frames() is then to return false. */
bool script_thread_add(struct script_thread *thread, struct script_frame frame);
/* Marks the last frame as the end of its run, unless it is that already. */
void script_thread_end_run(struct script_thread *thread, uint64_t stack_address);

/*
 * Whether an address that is in some thread's stack is in this one's. The main thread's stack is
 * above all others, and each of those ends at its thread's control block.
 */
bool script_thread_has_in_stack(const struct script_thread *thread, uint64_t address);

/* What plan_found() has kept. False if no plan ran, as on a live process: search the list then. */
bool script_thread_found(const struct script_thread *thread, uint64_t list, uint64_t *found);

/* NULL if the file is no interpreter. The module owns the result. */
const struct interpreter *interpreter_of(struct module *module);
/* The same for a range, which may be NULL, but only if the runtime has describe() and unwind(). */
const struct interpreter *interpreter_with_tables(const struct code_range *range);

/* Asks the interpreters of a process for the caller of a frame in generated code. */
bool interpreter_step(const struct layout *layout, const struct memory *memory,
		      const struct stack_frame *frame, struct stack_frame *caller);

/* False if the file needs no plan, or can have none. Any thread may call it. */
bool interpreter_plan(int fd, struct plan *plan);
