/*
 * Speculations. The kernel only hands out their ids: a speculative record goes to user space like
 * any other, marked with the serial that its id has, and waits there to be committed.
 */
#include "dlang/emit/emit.h"

#define SERIAL_SIZE sizeof(uint32_t)

void d_emit_speculation(struct d_emitter *e, const struct d_node *call)
{
	struct d_assembler *a = &e->assembler;
	d_label next = asm_label(a), none = asm_label(a), taken = asm_label(a);

	e->cost += e->script->options.nspec * D_COST_OF_STEP;
	asm_set(a, R2, 2);
	asm_atomic(a, R_GLOBALS, IN_GLOBALS(speculation_serial), SERIAL_SIZE, BPF_ADD | BPF_FETCH,
		   R2);
	asm_apply(a, R2, BPF_OR, 1); /* never 0, which marks an id as free */
	asm_offset(a, R3, R_GLOBALS, e->speculations);
	asm_set(a, R4, 0);
	asm_bind(a, next);
	asm_if(a, R4, BPF_JGE, (int32_t)e->script->options.nspec, none);
	asm_apply(a, R4, BPF_ADD, 1);
	asm_set(a, R0, 0);
	asm_atomic(a, R3, 0, SERIAL_SIZE, BPF_CMPXCHG, R2);
	asm_store(a, R_FRAME, IN_FRAME(word), WORD, R4);
	asm_if(a, R0, BPF_JEQ, 0, taken);
	asm_apply(a, R3, BPF_ADD, SERIAL_SIZE);
	asm_goto(a, next);
	asm_bind(a, none);
	d_emit_drop(e, D_DROP_SPECULATION);
	asm_store_value(a, R_FRAME, IN_FRAME(word), WORD, 0);
	asm_bind(a, taken);
	asm_load(a, R0, R_FRAME, IN_FRAME(word), WORD);
}

/* Points R1 to the serial of the id in R0. Id 0 goes to `none`, and one too large to `invalid`. */
static void point_to_serial(struct d_emitter *e, d_label none, d_label invalid)
{
	struct d_assembler *a = &e->assembler;

	asm_if(a, R0, BPF_JEQ, 0, none);
	asm_offset(a, R2, R0, -1);
	asm_if(a, R2, BPF_JGE, (int32_t)e->script->options.nspec, invalid);
	asm_apply(a, R2, BPF_LSH, 2);
	asm_offset(a, R1, R_GLOBALS, e->speculations);
	asm_apply_register(a, R1, BPF_ADD, R2);
}

/* With no speculation to go to, the rest of the clause is left out. */
void d_emit_speculate(struct d_emitter *e, const struct d_node *call)
{
	struct d_assembler *a = &e->assembler;

	d_emit(e, call->arguments[0]);
	point_to_serial(e, e->on_skip, e->on_skip);
	asm_load(a, R0, R1, 0, SERIAL_SIZE);
	asm_if(a, R0, BPF_JEQ, 0, e->on_skip);
	asm_store(a, R_FRAME, e->record + offsetof(struct d_record, speculation), SERIAL_SIZE, R0);
}

/* Frees an id, and gives the serial that it had. */
void d_emit_end_speculation(struct d_emitter *e, const struct d_node *call)
{
	struct d_assembler *a = &e->assembler;
	d_label done = asm_label(a), invalid = asm_label(a);

	d_emit(e, call->arguments[0]);
	point_to_serial(e, done, invalid);
	asm_set(a, R0, 0);
	asm_atomic(a, R1, 0, SERIAL_SIZE, BPF_XCHG, R0);
	asm_goto(a, done);
	asm_bind(a, invalid);
	d_emit_fault(e, D_FAULT_OPERATION, R0);
	asm_bind(a, done);
}
