/*
 * A place in code, with its frames. It belongs to no one process: all that run the same file share
 * it, wherever they have loaded it. What is not known is NULL or 0.
 */
#pragma once

#include "base/strbuf.h"
#include "model/frame.h"

/* A file of code, as the first process that we saw with it had it mapped. */
struct code_module {
	const char *path, *build_id;
	const char *problem; /* why its places have no names */
	const char *flaw;    /* why some may lack names or lines, as words that follow its path */
	uint64_t start, end, offset, bias;
};

struct place {
	const struct code_module *module; /* NULL for generated code, and where there is no code */
	uint64_t address;		  /* in the module's own terms, if it has one */
	uint64_t function_address;	  /* the same, of the start of its function; else address */
	bool return_address, generated, kernel;
	bool wrapper;	  /* a compiler made its function, and stacks leave it out */
	bool awaits_name; /* it is on a list, to be named from a perf map later */
	size_t count;	  /* at least 1 */
	struct frame
		frames[]; /* the inlined ones, innermost first, then the function they are in */
};

/* A place, as one stack passes through it. */
struct named_frame {
	struct place *place;
	uint64_t address;
	size_t depth; /* its index in the unwound stack, unless it is a tail call */
	bool tail_call, signal_frame, guessed; /* as in struct frame */
	const struct place *host; /* for a script's place: the native one that runs it, or NULL */
};

/* Empty when zeroed. */
struct named_stack {
	VEC(struct named_frame) frames; /* innermost first */
	bool cut_short;
};

/* The base name of its module or its script, or a word in brackets. */
const char *place_module_name(const struct place *place);

/* Appends the name of one of its frames; or else module+offset of that function's start. */
void place_label(struct strbuf *out, const struct place *place, size_t index);

/* Appends copies of the place's frames, with what is particular to this stack. */
void backtrace_append(struct backtrace *backtrace, const struct named_frame *named);
