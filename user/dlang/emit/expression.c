/* Arithmetic, comparison and the order of evaluation. */
#include "dlang/emit/emit.h"

#define MAX_INSTRUCTIONS 400000
#define RELAY_DISTANCE 8000
#define MAX_FRAME_SIZE (4 << 20)

uint32_t d_temporary(struct d_emitter *e, uint32_t size)
{
	uint32_t offset = e->next_temporary;

	if (size > MAX_FRAME_SIZE || offset + size > MAX_FRAME_SIZE)
		d_fail(e->compiler, NULL, "LIMIT",
		       "a probe's clauses may use at most %d MiB at once", MAX_FRAME_SIZE >> 20);
	e->next_temporary += d_align(size, WORD);
	e->frame_size = MAX(e->frame_size, e->next_temporary);
	return offset;
}

uint32_t d_emit_to_temporary(struct d_emitter *e, const struct d_node *node)
{
	uint32_t temporary = d_temporary(e, WORD);

	d_emit(e, node);
	asm_store(&e->assembler, R_FRAME, temporary, WORD, R0);
	return temporary;
}

void d_emit_fault(struct d_emitter *e, enum d_fault fault, int about)
{
	struct d_assembler *a = &e->assembler;

	asm_store(a, R_FRAME, IN_FRAME(error_args[D_ERROR_VALUE]), WORD, about);
	if (fault)
		asm_set(a, R0, fault);
	asm_set(a, R1, (int64_t)a->code.count);
	asm_set(a, R2, e->line);
	asm_goto(a, e->on_fault);
}

void d_emit_require(struct d_emitter *e, int reg, int test, int32_t value, enum d_fault fault,
		    int about)
{
	d_label holds = asm_label(&e->assembler);

	asm_if(&e->assembler, reg, test, value, holds);
	d_emit_fault(e, fault, about);
	asm_bind(&e->assembler, holds);
}

void d_emit_drop(struct d_emitter *e, enum d_drop kind)
{
	struct d_assembler *a = &e->assembler;
	d_label done = asm_label(a);

	asm_call(a, BPF_FUNC_get_smp_processor_id);
	asm_if(a, R0, BPF_JGE, (int32_t)e->script->environment.cpus, done);
	asm_apply(a, R0, BPF_MUL, D_DROP_KINDS * WORD);
	asm_apply_register(a, R0, BPF_ADD, R_GLOBALS);
	asm_set(a, R1, 1);
	asm_atomic(a, R0, IN_GLOBALS(drops) + kind * WORD, WORD, BPF_ADD, R1);
	asm_bind(a, done);
}

void d_emit_extend(struct d_emitter *e, int reg, uint32_t bits, bool is_signed)
{
	if (bits >= 64)
		return;
	asm_apply(&e->assembler, reg, BPF_LSH, (int32_t)(64 - bits));
	asm_apply(&e->assembler, reg, is_signed ? BPF_ARSH : BPF_RSH, (int32_t)(64 - bits));
}

/* Leaves the left in R0 and the right in R1. */
static void emit_operands(struct d_emitter *e, const struct d_node *node)
{
	struct d_assembler *a = &e->assembler;
	uint32_t left;

	if (node->right->kind == D_NODE_CONSTANT) {
		d_emit(e, node->left);
		asm_set(a, R1, node->right->value);
		return;
	}
	left = d_emit_to_temporary(e, node->left);
	d_emit(e, node->right);
	asm_move(a, R1, R0);
	asm_load(a, R0, R_FRAME, left, WORD);
}

static int comparison_test(const struct d_node *node, bool when)
{
	static const struct {
		uint8_t if_unsigned, if_signed, opposite;
	} tests[] = {
		[D_OP_EQ] = { BPF_JEQ, BPF_JEQ, D_OP_NE },
		[D_OP_NE] = { BPF_JNE, BPF_JNE, D_OP_EQ },
		[D_OP_LT] = { BPF_JLT, BPF_JSLT, D_OP_GE },
		[D_OP_LE] = { BPF_JLE, BPF_JSLE, D_OP_GT },
		[D_OP_GT] = { BPF_JGT, BPF_JSGT, D_OP_LE },
		[D_OP_GE] = { BPF_JGE, BPF_JSGE, D_OP_LT },
	};
	int op = when ? (int)node->op : tests[node->op].opposite;

	return node->left->type->is_signed ? tests[op].if_signed : tests[op].if_unsigned;
}

static bool is_test(const struct d_node *node)
{
	return node->kind == D_NODE_BINARY && node->op <= D_OP_GE && node->op != D_OP_XOR;
}

void d_emit_branch(struct d_emitter *e, const struct d_node *node, bool when, d_label label)
{
	struct d_assembler *a = &e->assembler;
	uint32_t temporaries = e->next_temporary;

	if (node->kind == D_NODE_CONSTANT) {
		if (!!node->value == when)
			asm_goto(a, label);
	} else if (!is_test(node)) {
		d_emit(e, node);
		asm_if(a, R0, when ? BPF_JNE : BPF_JEQ, 0, label);
	} else if (d_is_comparison(node->op)) {
		emit_operands(e, node);
		asm_if_register(a, R0, comparison_test(node, when), R1, label);
	} else {
		bool decisive = node->op == D_OP_OR;
		d_label decided = decisive == when ? label : asm_label(a);

		d_emit_branch(e, node->left, decisive, decided);
		d_emit_branch(e, node->right, when, label);
		if (decided != label)
			asm_bind(a, decided);
	}
	e->next_temporary = temporaries;
}

static void emit_truth(struct d_emitter *e, const struct d_node *node)
{
	struct d_assembler *a = &e->assembler;
	d_label is_false = asm_label(a), done = asm_label(a);

	d_emit_branch(e, node, false, is_false);
	asm_set(a, R0, 1);
	asm_goto(a, done);
	asm_bind(a, is_false);
	asm_set(a, R0, 0);
	asm_bind(a, done);
}

/* Negates a register if `sign` has all of its bits set. */
static void apply_sign(struct d_assembler *a, int reg, int sign)
{
	asm_apply_register(a, reg, BPF_XOR, sign);
	asm_apply_register(a, reg, BPF_SUB, sign);
}

/* Older kernels divide only unsigned numbers. */
static void emit_division(struct d_emitter *e, const struct d_node *node)
{
	struct d_assembler *a = &e->assembler;

	if (node->right->kind != D_NODE_CONSTANT)
		d_emit_require(e, R1, BPF_JNE, 0, D_FAULT_DIVIDE, R1);
	for (int reg = R0; reg <= R1 && node->type->is_signed; reg++) {
		asm_move(a, reg + 2, reg);
		asm_apply(a, reg + 2, BPF_ARSH, 63);
		apply_sign(a, reg, reg + 2);
	}
	asm_apply_register(a, R0, node->op == D_OP_DIVIDE ? BPF_DIV : BPF_MOD, R1);
	if (!node->type->is_signed)
		return;
	if (node->op == D_OP_DIVIDE)
		asm_apply_register(a, R2, BPF_XOR, R3);
	apply_sign(a, R0, R2);
}

static void emit_exclusive_or(struct d_emitter *e, const struct d_node *node)
{
	uint32_t left = d_temporary(e, WORD);

	emit_truth(e, node->left);
	asm_store(&e->assembler, R_FRAME, left, WORD, R0);
	emit_truth(e, node->right);
	asm_load(&e->assembler, R1, R_FRAME, left, WORD);
	asm_apply_register(&e->assembler, R0, BPF_XOR, R1);
}

static void emit_arithmetic(struct d_emitter *e, const struct d_node *node)
{
	static const uint8_t ops[D_OPERATORS] = {
		[D_OP_BIT_OR] = BPF_OR,	     [D_OP_BIT_XOR] = BPF_XOR,	   [D_OP_BIT_AND] = BPF_AND,
		[D_OP_SHIFT_LEFT] = BPF_LSH, [D_OP_SHIFT_RIGHT] = BPF_RSH, [D_OP_ADD] = BPF_ADD,
		[D_OP_SUBTRACT] = BPF_SUB,   [D_OP_MULTIPLY] = BPF_MUL,
	};
	int op = ops[node->op] == BPF_RSH && node->type->is_signed ? BPF_ARSH : ops[node->op];

	emit_operands(e, node);
	e->line = node->position.line;
	if (node->op == D_OP_SHIFT_LEFT || node->op == D_OP_SHIFT_RIGHT)
		asm_apply(&e->assembler, R1, BPF_AND, 63);
	if (node->op >= D_OP_DIVIDE)
		emit_division(e, node);
	else
		asm_apply_register(&e->assembler, R0, op, R1);
	if (node->type->kind == D_INTEGER)
		d_emit_extend(e, R0, 8 * node->type->size, node->type->is_signed);
}

static void emit_binary(struct d_emitter *e, const struct d_node *node)
{
	(is_test(node)		? emit_truth
	 : node->op == D_OP_XOR ? emit_exclusive_or
				: emit_arithmetic)(e, node);
}

static void emit_constant(struct d_emitter *e, const struct d_node *node)
{
	asm_set(&e->assembler, R0, node->value);
}

static void emit_string(struct d_emitter *e, const struct d_node *node)
{
	const uint32_t *offset = map_get(&e->script->literals, node->text, strlen(node->text));

	d_emit_address(e, R0, R_GLOBALS, *offset);
}

static void emit_conditional(struct d_emitter *e, const struct d_node *node)
{
	struct d_assembler *a = &e->assembler;
	d_label otherwise = asm_label(a), done = asm_label(a);

	d_emit_branch(e, node->left, false, otherwise);
	d_emit(e, node->right);
	asm_goto(a, done);
	asm_bind(a, otherwise);
	d_emit(e, node->otherwise);
	asm_bind(a, done);
}

/* A BPF jump has 16 bits of offset, so a long clause reaches its end by a chain of jumps. */
static void chain_long_jumps(struct d_emitter *e)
{
	d_label *const ends[] = { &e->on_fault, &e->on_skip };
	struct d_assembler *a = &e->assembler;
	d_label past = asm_label(a);

	asm_goto(a, past);
	array_for_each(end, ends) {
		asm_bind(a, **end);
		**end = asm_label(a);
		asm_goto(a, **end);
	}
	asm_bind(a, past);
	e->last_relay = a->code.count;
}

static void emit_sequence(struct d_emitter *e, const struct d_node *node)
{
	uint32_t temporaries = e->next_temporary;

	for (uint32_t i = 0; i < node->count; i++) {
		e->next_temporary = temporaries;
		if (node->type->kind == D_VOID &&
		    e->assembler.code.count > e->last_relay + RELAY_DISTANCE)
			chain_long_jumps(e);
		d_emit(e, node->arguments[i]);
	}
}

static void emit_old_value(struct d_emitter *e, const struct d_node *node)
{
	asm_load(&e->assembler, R0, R_FRAME, e->old_value, WORD);
}

static void emit_cast(struct d_emitter *e, const struct d_node *node)
{
	const struct d_type *to = node->type, *from = node->left->type;
	bool fits = from->kind == D_INTEGER &&
		    (from->size < to->size
			     ? to->is_signed || !from->is_signed
			     : from->size == to->size && from->is_signed == to->is_signed);

	d_emit(e, node->left);
	if (to->kind == D_INTEGER && !fits)
		d_emit_extend(e, R0, 8 * to->size, to->is_signed);
}

static void emit_record(struct d_emitter *e, const struct d_node *node)
{
	uint32_t record = d_temporary(e, node->type->size);

	d_emit_zero(e, record, d_align(node->type->size, WORD));
	d_emit_values(e, &node->keys, record, false);
	d_emit_address(e, R0, R_FRAME, record);
}

static d_emit_fn *const emitters[D_NODE_KINDS] = {
	[D_NODE_CONSTANT] = emit_constant,
	[D_NODE_STRING] = emit_string,
	[D_NODE_VARIABLE] = d_emit_read,
	[D_NODE_DEREFERENCE] = d_emit_read,
	[D_NODE_MEMBER] = d_emit_read,
	[D_NODE_ELEMENT] = d_emit_read,
	[D_NODE_ADDRESS] = d_emit_address_of,
	[D_NODE_BINARY] = emit_binary,
	[D_NODE_CONDITIONAL] = emit_conditional,
	[D_NODE_SEQUENCE] = emit_sequence,
	[D_NODE_ASSIGN] = d_emit_assign,
	[D_NODE_OLD_VALUE] = emit_old_value,
	[D_NODE_CAST] = emit_cast,
	[D_NODE_CALL] = d_emit_call,
	[D_NODE_RECORD] = emit_record,
	[D_NODE_ACTION] = d_emit_action,
	[D_NODE_AGGREGATE] = d_emit_aggregate,
};

void d_emit(struct d_emitter *e, const struct d_node *node)
{
	uint32_t temporaries = e->next_temporary;

	if (!emitters[node->kind])
		d_fail(e->compiler, &node->position, "CG_EXPR", "%s cannot be used as a value here",
		       node->aggregation ? "an aggregation" : "translated data");
	/* Inlines can double a script many times over, and unreachable code is work too. */
	if (++e->work_done + e->assembler.code.count > MAX_INSTRUCTIONS)
		d_fail(e->compiler, &node->position, "LIMIT",
		       "one probe's clauses take more than %d instructions; shorten them",
		       MAX_INSTRUCTIONS);
	e->line = node->position.line;
	emitters[node->kind](e, node);
	/* Anything else may point into its temporaries. */
	if (node->type->kind == D_INTEGER || node->type->kind == D_VOID)
		e->next_temporary = temporaries;
}
