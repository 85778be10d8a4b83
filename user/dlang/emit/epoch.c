/*
 * How printa(), clear() and trunc() see exactly what came before them. Each update of an
 * aggregation is keyed by an epoch, and each of those actions ends one.
 *
 * The first such action in a firing reserves as many epochs as the firing can end, by one atomic
 * add. An update from another CPU is therefore before all of the firing's actions or after them
 * all, and the firing's own updates stay in order between them.
 *
 * A frame's `moment` has the firing's current epoch in its low half. Its high half is never 0 once
 * it is set, and tells that firing from others.
 */
#include "dlang/emit/emit.h"

#define EPOCH_SIZE sizeof(uint32_t)

static uint32_t count_ends(const struct d_hook *hook)
{
	uint32_t count = 0;

	vec_for_each(enabled, &hook->clauses)
		for (const struct d_action *action = (*enabled)->actions; action;
		     action = action->next)
			count += action->kind >= D_PRINTA;
	return count;
}

uint32_t d_count_epochs(const struct d_emitter *e)
{
	return count_ends(e->hook) +
	       (e->error_hook ? count_ends(e->error_hook) * e->hook->clauses.count : 0);
}

void d_emit_moment(struct d_emitter *e, const struct d_node *call)
{
	asm_load(&e->assembler, R0, R_FRAME, IN_FRAME(moment), WORD);
}

void d_emit_current_epoch(struct d_emitter *e)
{
	struct d_assembler *a = &e->assembler;
	d_label own = asm_label(a);

	if (e->epochs) {
		d_emit_moment(e, NULL);
		asm_if(a, R0, BPF_JNE, 0, own);
	}
	asm_load(a, R0, R_GLOBALS, IN_GLOBALS(epoch), EPOCH_SIZE);
	asm_bind(a, own);
}

/* Leaves the moment that has just ended in R0. */
void d_emit_end_epoch(struct d_emitter *e, const struct d_node *call)
{
	struct d_assembler *a = &e->assembler;
	d_label own = asm_label(a);

	d_emit_moment(e, NULL);
	asm_if(a, R0, BPF_JNE, 0, own);
	asm_set(a, R0, (int32_t)e->epochs);
	asm_atomic(a, R_GLOBALS, IN_GLOBALS(epoch), EPOCH_SIZE, BPF_ADD | BPF_FETCH, R0);
	asm_move(a, R1, R0);
	asm_apply(a, R1, BPF_AND, INT32_MAX);
	asm_apply(a, R1, BPF_ADD, 1);
	asm_apply(a, R1, BPF_LSH, 32);
	asm_apply_register(a, R0, BPF_OR, R1);
	asm_bind(a, own);
	asm_offset(a, R1, R0, 1);
	asm_store(a, R_FRAME, IN_FRAME(moment), WORD, R1);
}
