/*
 * Follows a bad pointer back through the instructions before a fault, to the variable that held it
 * and the object that it was loaded from. It goes only through code that must have run.
 */
#pragma once

#include "diagnose/function_code.h"
#include "diagnose/variables.h"

struct pointer_trace {
	const char *name;   /* a variable, or an expression such as "s->task"; or NULL */
	const char *source; /* where the variable was loaded from, if that is known as well */
	bool has_type;
	Dwarf_Die type;
	int64_t addend; /* the register is this much past the named pointer */
	bool has_value;
	uint64_t value;	 /* of the register */
	uint64_t holder; /* the object in memory that it was loaded from, or 0 */
};

/* Traces what a register held just before `last`, which is where the frame stands. */
void pointer_trace_register(const struct address_space *space, const struct stack_frame *frame,
			    const struct function_code *code, const struct instruction *last,
			    enum reg reg, struct arena *arena, struct pointer_trace *trace);

/* The same for the word that `last` reads from memory, as a call through a table does. */
void pointer_trace_operand(const struct address_space *space, const struct stack_frame *frame,
			   const struct function_code *code, const struct instruction *last,
			   struct arena *arena, struct pointer_trace *trace);

/* The member at an offset from the register, such as "t->state"; or NULL. */
const char *pointer_trace_member(const struct pointer_trace *trace, int64_t offset,
				 struct arena *arena);

/* strlen() reads from a rounded copy of its pointer. The register with the original, or `reg`. */
enum reg pointer_before_rounding(const struct address_space *space, const struct stack_frame *frame,
				 const struct function_code *code, const struct instruction *last,
				 enum reg reg);
