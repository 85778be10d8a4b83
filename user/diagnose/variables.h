/* The source variables of a frame, as far as DWARF and the copied memory still have them. */
#pragma once

#include "diagnose/types.h"
#include "model/report.h"
#include "unwind/expression.h"
#include "unwind/unwind.h"

struct source_variable {
	const char *name;
	Dwarf_Die type;	     /* without typedefs and qualifiers */
	size_t inline_depth; /* 0 for the innermost */
	bool argument;
	struct location location;
};

typedef VEC(struct source_variable) source_variable_vec;

/*
 * Appends the variables that have a location when the frame is at pc, innermost first. A location
 * in a register is listed even if the register's value is lost.
 */
void variables_list(const struct address_space *space, const struct stack_frame *frame, uint64_t pc,
		    source_variable_vec *variables);

/* Finds the global variable that contains an address. */
bool variables_find_global(const struct address_space *space, uint64_t pc, uint64_t address,
			   struct source_variable *variable);

/* Gives variables to the `count` named frames, inlined and not, that one stack frame became. */
void variables_describe(const struct address_space *space, const struct stack_frame *frame,
			struct frame *frames, size_t count, struct arena *arena);
