/*
 * A place in code, with its names. Unlike a crash's frame it belongs to no one process: all that
 * run the same file share it, wherever they have loaded it. What is not known is NULL or 0.
 */
#pragma once

#include "base/strbuf.h"
#include "base/vec.h"

/* A file of code, as the first process that we saw with it had it mapped. */
struct code_module {
	const char *path, *build_id;
	const char *problem; /* why its places have no names */
	const char *flaw;    /* why some may lack names or lines, as words that follow its path */
	uint64_t start, end, offset, bias;
};

struct place_function {
	const char *name, *file;
	uint32_t line;
};

struct place {
	const struct code_module *module; /* NULL for code that is in no file */
	uint64_t address;		  /* in the module's own terms, if it has one */
	uint64_t function_address;	  /* the same, of the start of its function; else address */
	bool return_address, generated, kernel;
	size_t count;			   /* at least 1 */
	struct place_function functions[]; /* those that were inlined first, innermost first */
};

struct named_frame {
	const struct place *place;
	bool guessed; /* found by searching, so frames may be missing between it and its callee */
};

/* Empty when zeroed. */
struct named_stack {
	VEC(struct named_frame) frames; /* innermost first */
	bool cut_short;
};

/* The base name of its module, or a word in brackets. */
const char *place_module_name(const struct place *place);

/* Appends the name of one of its functions; or else module+offset of that function's start. */
void place_label(struct strbuf *out, const struct place *place, size_t index);
