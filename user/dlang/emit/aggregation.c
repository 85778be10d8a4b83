/*
 * Updating an aggregation. Each CPU has its own entries, but a probe can interrupt another on one
 * CPU, so every change is atomic.
 */
#include "dlang/emit/emit.h"

#define IN_KEY(member) offsetof(struct d_aggregation_key, member)
#define IN_VALUE(member) offsetof(struct d_aggregation_value, member)
#define EXTREME_TRIES 4

/* R3 points to the entry, and R2 is the amount. */

static void emit_extreme(struct d_emitter *e, uint64_t mask, d_label done)
{
	struct d_assembler *a = &e->assembler;

	asm_set(a, R1, (int64_t)mask);
	asm_apply_register(a, R2, BPF_XOR, R1);
	asm_load(a, R0, R3, IN_VALUE(total), WORD);
	for (int try = 0; try < EXTREME_TRIES; try++) {
		asm_if_register(a, R0, BPF_JGE, R2, done);
		asm_move(a, R1, R0);
		asm_atomic(a, R3, IN_VALUE(total), WORD, BPF_CMPXCHG, R2);
		asm_if_register(a, R0, BPF_JEQ, R1, done);
	}
	d_emit_drop(e, D_DROP_AGGREGATION);
}

/* Adds 1 to R4 if the sum in `sum` has wrapped, and so is less than its part. */
static void emit_carry(struct d_assembler *a, int sum, int part)
{
	d_label none = asm_label(a);

	asm_if_register(a, sum, BPF_JGE, part, none);
	asm_apply(a, R4, BPF_ADD, 1);
	asm_bind(a, none);
}

/* With |x| = h * 2^32 + l, its square is h * h * 2^64 + h * l * 2^33 + l * l. */
static void emit_square(struct d_emitter *e)
{
	struct d_assembler *a = &e->assembler;

	asm_move(a, R0, R2);
	asm_apply(a, R0, BPF_ARSH, 63);
	asm_apply_register(a, R2, BPF_XOR, R0);
	asm_apply_register(a, R2, BPF_SUB, R0);
	asm_move(a, R4, R2);
	asm_apply(a, R4, BPF_RSH, 32);
	asm_move(a, R1, R2);
	d_emit_extend(e, R1, 32, false);
	asm_move(a, R0, R4);
	asm_apply_register(a, R0, BPF_MUL, R1);
	asm_apply(a, R0, BPF_RSH, 31);
	asm_apply_register(a, R4, BPF_MUL, R4);
	asm_apply_register(a, R4, BPF_ADD, R0);
	asm_apply_register(a, R1, BPF_MUL, R1);
	asm_apply_register(a, R2, BPF_MUL, R2);
	emit_carry(a, R2, R1);
	asm_move(a, R0, R2);
	asm_atomic(a, R3, IN_VALUE(squares_low), WORD, BPF_ADD | BPF_FETCH, R0);
	asm_apply_register(a, R0, BPF_ADD, R2);
	emit_carry(a, R0, R2);
	asm_atomic(a, R3, IN_VALUE(squares_high), WORD, BPF_ADD, R4);
}

static void emit_update(struct d_emitter *e, enum d_aggregating function, d_label done)
{
	struct d_assembler *a = &e->assembler;

	if (function >= D_AVG && function <= D_STDDEV) {
		asm_set(a, R1, 1);
		asm_atomic(a, R3, IN_VALUE(count), WORD, BPF_ADD, R1);
	}
	if (function == D_MIN || function == D_MAX)
		emit_extreme(e, function == D_MIN ? D_MIN_MASK : D_MAX_MASK, done);
	else
		asm_atomic(a, R3, IN_VALUE(total), WORD, BPF_ADD, R2);
	if (function == D_STDDEV)
		emit_square(e);
}

void d_emit_aggregate(struct d_emitter *e, const struct d_node *node)
{
	const struct d_aggregation *aggregation = node->aggregation;
	uint32_t key = d_temporary(e, node->keys.size), amount;
	struct d_assembler *a = &e->assembler;
	d_label found = asm_label(a), done = asm_label(a);

	d_emit_values(e, &node->keys, key, true);
	d_emit(e, node->right);
	asm_store(a, R_FRAME, key + IN_KEY(bucket), WORD, R0);
	amount = d_emit_to_temporary(e, node->left);
	asm_store_value(a, R_FRAME, key + IN_KEY(aggregation), sizeof(uint16_t),
			(int32_t)aggregation->id);
	asm_load(a, R0, R_FRAME, IN_FRAME(cpu), WORD);
	asm_store(a, R_FRAME, key + IN_KEY(cpu), sizeof(uint16_t), R0);
	d_emit_current_epoch(e);
	asm_store(a, R_FRAME, key + IN_KEY(epoch), sizeof(uint32_t), R0);
	if (aggregation->slots.count && d_favours_speed(e))
		d_emit_aggregation_slot(e, aggregation, key, found);
	d_emit_lookup_or_add(e, aggregation->map, key, done);
	asm_bind(a, found);
	asm_move(a, R3, R0);
	asm_load(a, R2, R_FRAME, amount, WORD);
	emit_update(e, aggregation->function, done);
	asm_bind(a, done);
}
