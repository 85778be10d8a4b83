#include "dlang/emit/assembler.h"

void asm_deinit(struct d_assembler *a)
{
	vec_free(&a->code);
	vec_free(&a->labels);
	vec_free(&a->jumps);
	a->unreachable = false;
}

bool asm_finish(struct d_assembler *a)
{
	vec_for_each(jump, &a->jumps) {
		long distance = a->labels.items[jump->label].position - (long)jump->position - 1;

		/* The kernel makes some instructions longer, and then refuses a jump that
		 * overflows. */
		if (labs(distance) > INT16_MAX * 7 / 8)
			return false;
		a->code.items[jump->position].off = (int16_t)distance;
	}
	a->jumps.count = 0;
	return true;
}

void asm_raw(struct d_assembler *a, uint8_t code, int to, int from, int16_t offset, int32_t value)
{
	if (!a->unreachable)
		vec_push(&a->code, { code, to, from, offset, value });
}

d_label asm_label(struct d_assembler *a)
{
	vec_push(&a->labels, { -1 });
	return (int)a->labels.count - 1;
}

void asm_bind(struct d_assembler *a, d_label label)
{
	a->labels.items[label].position = (int)a->code.count;
	a->unreachable &= !a->labels.items[label].used;
}

static void jump(struct d_assembler *a, uint8_t code, int reg, int other, int32_t value,
		 d_label label)
{
	if (a->unreachable)
		return;
	a->labels.items[label].used = true;
	vec_push(&a->jumps, { a->code.count, label });
	asm_raw(a, BPF_JMP | code, reg, other, 0, value);
}

void asm_goto(struct d_assembler *a, d_label label)
{
	jump(a, BPF_JA, 0, 0, 0, label);
	a->unreachable = true;
}

void asm_if(struct d_assembler *a, int reg, int test, int32_t value, d_label label)
{
	jump(a, test | BPF_K, reg, 0, value, label);
}

void asm_if_register(struct d_assembler *a, int reg, int test, int other, d_label label)
{
	jump(a, test | BPF_X, reg, other, 0, label);
}

void asm_call(struct d_assembler *a, enum bpf_func_id helper)
{
	asm_raw(a, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void asm_return(struct d_assembler *a)
{
	asm_set(a, R0, a->result);
	asm_raw(a, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
	a->unreachable = true;
}

static void load_wide(struct d_assembler *a, int reg, int kind, uint64_t value)
{
	asm_raw(a, BPF_LD | BPF_DW, reg, kind, 0, (int32_t)value);
	asm_raw(a, 0, 0, 0, 0, (int32_t)(value >> 32));
}

void asm_set(struct d_assembler *a, int reg, int64_t value)
{
	if (value == (int32_t)value)
		asm_apply(a, reg, BPF_MOV, (int32_t)value);
	else
		load_wide(a, reg, 0, value);
}

void asm_move(struct d_assembler *a, int to, int from)
{
	if (to != from)
		asm_apply_register(a, to, BPF_MOV, from);
}

void asm_apply(struct d_assembler *a, int reg, int op, int32_t value)
{
	asm_raw(a, BPF_ALU64 | op | BPF_K, reg, 0, 0, value);
}

void asm_apply_register(struct d_assembler *a, int reg, int op, int other)
{
	asm_raw(a, BPF_ALU64 | op | BPF_X, reg, other, 0, 0);
}

void asm_offset(struct d_assembler *a, int to, int base, uint32_t offset)
{
	asm_move(a, to, base);
	if (offset)
		asm_apply(a, to, BPF_ADD, (int32_t)offset);
}

void asm_map(struct d_assembler *a, int reg, uint32_t index, bool value)
{
	load_wide(a, reg, value ? BPF_PSEUDO_MAP_VALUE : BPF_PSEUDO_MAP_FD, index);
}

static uint8_t size_code(uint32_t size)
{
	return size == 1 ? BPF_B : size == 2 ? BPF_H : size == 4 ? BPF_W : BPF_DW;
}

/* An offset too far for the instruction is added to the base first, in a spare register. */
static void access_memory(struct d_assembler *a, uint8_t code, int base, uint32_t offset, int reg,
			  int32_t value)
{
	bool loads = BPF_CLASS(code) == BPF_LDX;

	if (offset > INT16_MAX) {
		asm_offset(a, loads ? reg : R5, base, offset);
		base = loads ? reg : R5;
		offset = 0;
	}
	asm_raw(a, code, loads ? reg : base, loads ? base : reg, (int16_t)offset, value);
}

void asm_load(struct d_assembler *a, int to, int base, uint32_t offset, uint32_t size)
{
	access_memory(a, BPF_LDX | BPF_MEM | size_code(size), base, offset, to, 0);
}

void asm_store(struct d_assembler *a, int base, uint32_t offset, uint32_t size, int from)
{
	access_memory(a, BPF_STX | BPF_MEM | size_code(size), base, offset, from, 0);
}

void asm_store_value(struct d_assembler *a, int base, uint32_t offset, uint32_t size, int32_t value)
{
	access_memory(a, BPF_ST | BPF_MEM | size_code(size), base, offset, 0, value);
}

void asm_atomic(struct d_assembler *a, int base, uint32_t offset, uint32_t size, int op, int reg)
{
	access_memory(a, BPF_STX | BPF_ATOMIC | size_code(size), base, offset, reg, op);
}
