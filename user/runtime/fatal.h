/*
 * A runtime that can end its process with no signal: for a panic, or an exception that nothing
 * caught. It names its fatal calls, at which it begins to report one. At each, the kernel copies
 * the thread and what is then written (bpf/fatal_calls.bpf.h). If a failing exit follows, read()
 * decides whether that report was the death.
 */
#pragma once

#include "last_words.h"
#include "runtime/interpreter.h"

/* A function that hardly runs but to report an error. It needs no recording of output. */
struct fatal_hook {
	const char *symbol;
	const char *only_with; /* a symbol that the file must export too, or NULL */
	unsigned int argument; /* the index of the one that the plan and read() get */
	enum ft_hook_flags flags;
	bool is_rust; /* and so is not exported, and may be mangled */
};

struct fatal_marker {
	const char *text; /* its first 8 bytes count */
	enum ft_marker_flags flags;
};

/* What is not known is NULL. */
struct fatal_error {
	enum cause_kind kind;
	const char *type, *message;
	const char *subject; /* what tells it from others of its kind, if not the type */
	/* Those of the throw. With `at_call`, the fatal call's own stack serves instead. */
	struct backtrace frames;
	bool at_call;
	const struct frame *first; /* of those, past the ones that only print it; or NULL for all */
};

struct fatal_reader {
	const char *name, *files; /* globs, of which the process must have mapped one; or NULL */
	struct fatal_hook hook;
	const struct fatal_marker *markers; /* ends with {} */
	/* Adds to the interpreter's plan, from FT_PLAN_ARGUMENT, with labels by plan_new_label().
	 */
	void (*write_plan)(const struct interpreter *interpreter, struct plan *plan);
	/* The scene has the last fatal call's memory and stack, if any. It may cite(). */
	bool (*read)(struct scene *scene, int exit_status, struct fatal_error *error);
};

/* Fills in all runtimes' markers. The rest stay zero. */
void fatal_list_markers(struct ft_marker markers[FT_MAX_MARKERS]);
