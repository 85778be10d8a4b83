/*
 * The unwinder. It is a function of registers, copied memory and the modules' files, and so serves
 * a crash, a sample or a probe hit alike.
 */
#pragma once

#include "model/native_stack.h"
#include "unwind/address_space.h"

void unwind(const struct address_space *space, const struct registers *regs, size_t max_frames,
	    struct stack *stack);
/* The same, but it ends where it would need more guesses. One costs as much as a hundred steps. */
void unwind_briefly(const struct address_space *space, const struct registers *regs,
		    size_t max_frames, size_t max_guesses, struct stack *stack);
void stack_deinit(struct stack *stack);
/* Why the stack is not whole, or NULL. */
const char *stack_problem(const struct stack *stack);
