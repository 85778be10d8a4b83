/*
 * BPF instructions and labels. What cannot be reached is left out, since the verifier refuses it.
 * An assembler is empty when zeroed.
 */
#pragma once

#include <linux/bpf.h>

#include "base/vec.h"

enum d_register {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5, /* a store at a far offset overwrites it */
	R_CONTEXT,
	R_FRAME,
	R_GLOBALS,
	R_SITE,
	R_STACK,
};

typedef int d_label;

struct d_label_state {
	int position; /* -1 until it is bound */
	bool used;
};

struct d_jump {
	size_t position;
	d_label label;
};

struct d_assembler {
	VEC(struct bpf_insn) code;
	VEC(struct d_label_state) labels;
	VEC(struct d_jump) jumps;
	bool unreachable;
	int result; /* that asm_return() returns */
};

void asm_deinit(struct d_assembler *a);
/* Fills in the jumps so far, whose labels must be bound. False if one is too far. */
bool asm_finish(struct d_assembler *a);

void asm_raw(struct d_assembler *a, uint8_t code, int to, int from, int16_t offset, int32_t value);

d_label asm_label(struct d_assembler *a);
void asm_bind(struct d_assembler *a, d_label label);
void asm_goto(struct d_assembler *a, d_label label);
/* `test` is one of BPF_JEQ and its kind. */
void asm_if(struct d_assembler *a, int reg, int test, int32_t value, d_label label);
void asm_if_register(struct d_assembler *a, int reg, int test, int other, d_label label);
void asm_call(struct d_assembler *a, enum bpf_func_id helper);
void asm_return(struct d_assembler *a);

void asm_set(struct d_assembler *a, int reg, int64_t value);
void asm_move(struct d_assembler *a, int to, int from);
/* `op` is one of BPF_ADD and its kind. */
void asm_apply(struct d_assembler *a, int reg, int op, int32_t value);
void asm_apply_register(struct d_assembler *a, int reg, int op, int other);
void asm_offset(struct d_assembler *a, int to, int base, uint32_t offset);
/* The map of that index, or the start of its value. */
void asm_map(struct d_assembler *a, int reg, uint32_t index, bool value);

void asm_load(struct d_assembler *a, int to, int base, uint32_t offset, uint32_t size);
void asm_store(struct d_assembler *a, int base, uint32_t offset, uint32_t size, int from);
void asm_store_value(struct d_assembler *a, int base, uint32_t offset, uint32_t size,
		     int32_t value);
/* `op` is BPF_ADD, BPF_ADD | BPF_FETCH, BPF_XCHG or BPF_CMPXCHG. */
void asm_atomic(struct d_assembler *a, int base, uint32_t offset, uint32_t size, int op, int reg);
