#include "unwind/expression.h"

#include <dwarf.h>

#define STACK_SIZE 32

struct machine {
	const struct expression_context *context;
	uint64_t stack[STACK_SIZE];
	size_t depth;
	bool failed;
};

static void push(struct machine *m, uint64_t value)
{
	if (m->depth == STACK_SIZE)
		m->failed = true;
	else
		m->stack[m->depth++] = value;
}

static uint64_t peek(struct machine *m, uint64_t below_top)
{
	m->failed |= below_top >= m->depth;
	return m->failed ? 0 : m->stack[m->depth - 1 - below_top];
}

static uint64_t pop(struct machine *m)
{
	uint64_t value = peek(m, 0);

	m->depth -= !m->failed;
	return value;
}

static enum reg from_dwarf(const struct machine *m, uint64_t number)
{
	const struct arch *arch = m->context->space->arch;

	return number < arch->dwarf_count ? arch->registers[number].reg : REGISTER_NONE;
}

static uint64_t read_register(struct machine *m, uint64_t number)
{
	m->failed |= !register_known(m->context->regs, from_dwarf(m, number));
	return m->failed ? 0 : m->context->regs->value[from_dwarf(m, number)];
}

static uint64_t required(struct machine *m, uint64_t value)
{
	m->failed |= !value;
	return value;
}

static uint64_t dereference(struct machine *m, uint64_t address, uint64_t size)
{
	uint64_t value = 0;

	m->failed |= size > sizeof(value) ||
		     !memory_read(m->context->space->memory, address, &value, size);
	return value;
}

static uint64_t indexed_address(struct machine *m, const Dwarf_Op *op)
{
	Dwarf_Attribute entry;
	Dwarf_Addr address = 0;

	m->failed |= dwarf_getlocation_attr(m->context->attribute, op, &entry) ||
		     dwarf_formaddr(&entry, &address);
	return address;
}

static void run_binary(struct machine *m, uint8_t atom)
{
	uint64_t b = pop(m), a = pop(m);

	switch (atom) {
	case DW_OP_plus:
		return push(m, a + b);
	case DW_OP_minus:
		return push(m, a - b);
	case DW_OP_mul:
		return push(m, a * b);
	case DW_OP_and:
		return push(m, a & b);
	case DW_OP_or:
		return push(m, a | b);
	case DW_OP_xor:
		return push(m, a ^ b);
	case DW_OP_shl:
		return push(m, b < 64 ? a << b : 0);
	case DW_OP_shr:
		return push(m, b < 64 ? a >> b : 0);
	case DW_OP_shra:
		return push(m, (int64_t)a >> MIN(b, 63));
	case DW_OP_eq:
		return push(m, a == b);
	case DW_OP_ne:
		return push(m, a != b);
	case DW_OP_lt:
		return push(m, (int64_t)a < (int64_t)b);
	case DW_OP_le:
		return push(m, (int64_t)a <= (int64_t)b);
	case DW_OP_gt:
		return push(m, (int64_t)a > (int64_t)b);
	case DW_OP_ge:
		return push(m, (int64_t)a >= (int64_t)b);
	case DW_OP_swap:
		push(m, b);
		return push(m, a);
	default:
		m->failed = true;
	}
}

static void run(struct machine *m, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(m, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(m, op->number);
	case DW_OP_addr:
		return push(m, op->number + m->context->bias);
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		return push(m, indexed_address(m, op) + m->context->bias);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push(m, read_register(m, op->atom - DW_OP_breg0) + op->number);
	case DW_OP_bregx:
		return push(m, read_register(m, op->number) + op->number2);
	case DW_OP_fbreg:
		return push(m, required(m, m->context->frame_base) + op->number);
	case DW_OP_call_frame_cfa:
		return push(m, required(m, m->context->cfa));
	case DW_OP_plus_uconst:
		return push(m, pop(m) + op->number);
	case DW_OP_deref:
		return push(m, dereference(m, pop(m), sizeof(uint64_t)));
	case DW_OP_deref_size:
		return push(m, dereference(m, pop(m), op->number));
	case DW_OP_neg:
		return push(m, -pop(m));
	case DW_OP_not:
		return push(m, ~pop(m));
	case DW_OP_dup:
	case DW_OP_over:
		return push(m, peek(m, op->atom == DW_OP_over));
	case DW_OP_pick:
		return push(m, peek(m, op->number));
	case DW_OP_drop:
		pop(m);
		return;
	case DW_OP_nop:
	case DW_OP_GNU_uninit:
		return;
	default:
		return run_binary(m, op->atom);
	}
}

bool expression_evaluate(const struct expression_context *context, const Dwarf_Op *ops,
			 size_t count, struct location *location)
{
	struct machine m = { .context = context };
	bool is_value = count && ops[count - 1].atom == DW_OP_stack_value;

	if (count == 1 && ops->atom >= DW_OP_reg0 && ops->atom <= DW_OP_regx &&
	    (ops->atom <= DW_OP_reg31 || ops->atom == DW_OP_regx)) {
		uint64_t reg =
			ops->atom == DW_OP_regx ? ops->number : (uint64_t)ops->atom - DW_OP_reg0;

		*location = (struct location){ LOCATION_REGISTER, read_register(&m, reg),
					       from_dwarf(&m, reg) };
		return !m.failed;
	}
	for (size_t i = 0; i < count - is_value && !m.failed; i++)
		run(&m, &ops[i]);
	*location = (struct location){ is_value ? LOCATION_VALUE : LOCATION_MEMORY, pop(&m),
				       REGISTER_NONE };
	return !m.failed;
}

bool location_read(const struct location *location, const struct memory *memory, size_t size,
		   uint64_t *value)
{
	*value = 0;
	if (size > sizeof(*value))
		return false;
	if (location->kind == LOCATION_MEMORY)
		return memory_read(memory, location->value, value, size);
	memcpy(value, &location->value, size);
	return true;
}
