/*
 * How much one firing may do. Some probes fire with interrupts off, and must end well within 1 ms.
 *
 * The budget is in estimated time, and not by a clock, so a script fares alike on a busy virtual
 * machine. Where interrupts are off, a predicate or a body pays for all of its code before it runs.
 * A routine pays as it goes, everywhere, since it can loop.
 */
#include "dlang/emit/emit.h"

#define BUDGET_WITH_INTERRUPTS_OFF_NS 500000
#define BUDGET_NS 50000000

static bool has_interrupts_off(const struct d_emitter *e)
{
	const struct d_hook *hook = e->probe_hook;

	return hook->interrupts_off || (hook->period && hook->reads_task);
}

/* A timer leaves at least half of the CPU to the task. */
static int32_t budget_of(const struct d_emitter *e)
{
	if (!has_interrupts_off(e))
		return BUDGET_NS;
	return (int32_t)MIN(BUDGET_WITH_INTERRUPTS_OFF_NS, e->probe_hook->period / 2 ?: INT32_MAX);
}

static uint32_t in_frame(const struct d_emitter *e)
{
	return e->work + offsetof(struct d_work, budget);
}

static int64_t cost_so_far(const struct d_emitter *e)
{
	return e->cost + (int64_t)e->assembler.code.count * D_COST_OF_INSTRUCTION;
}

static void require_within_budget(struct d_emitter *e, int64_t cost)
{
	if (has_interrupts_off(e) && cost > budget_of(e))
		d_fail(e->compiler, NULL, "LIMIT",
		       "this could keep interrupts off for %lld us, and its probe may take %d us; "
		       "do less here, or lower strsize, ustacksize or scratchsize",
		       (long long)cost / 1000, budget_of(e) / 1000);
}

/* Sets the budget, less the cost of the instructions before this point. */
void d_emit_budget(struct d_emitter *e)
{
	require_within_budget(e, cost_so_far(e));
	asm_store_value(&e->assembler, R_FRAME, in_frame(e), WORD,
			(int32_t)(budget_of(e) - cost_so_far(e)));
}

struct d_charge d_begin_charge(struct d_emitter *e)
{
	struct d_assembler *a = &e->assembler;
	struct d_charge charge = { .cost_before = cost_so_far(e) };

	if (!has_interrupts_off(e) || a->unreachable)
		return (struct d_charge){};
	asm_load(a, R0, R_FRAME, in_frame(e), WORD);
	charge.position = a->code.count;
	asm_apply(a, R0, BPF_SUB, 0);
	asm_store(a, R_FRAME, in_frame(e), WORD, R0);
	d_emit_require(e, R0, BPF_JSGE, 0, D_FAULT_BUDGET, R0);
	return charge;
}

void d_end_charge(struct d_emitter *e, struct d_charge charge)
{
	int64_t cost = cost_so_far(e) - charge.cost_before;

	if (!charge.position)
		return;
	require_within_budget(e, cost);
	e->assembler.code.items[charge.position].imm = (int32_t)cost;
}

void d_emit_charge_for_fault(struct d_emitter *e)
{
	struct d_assembler *a = &e->assembler;
	d_label goes_on = asm_label(a);

	asm_load(a, R0, R_FRAME, in_frame(e), WORD);
	asm_apply(a, R0, BPF_SUB, D_COST_OF_FAULT);
	asm_store(a, R_FRAME, in_frame(e), WORD, R0);
	asm_load(a, R0, R_FRAME, IN_FRAME(error_args[D_ERROR_FAULT]), WORD);
	asm_if(a, R0, BPF_JNE, D_FAULT_BUDGET, goes_on);
	d_emit_leave(e);
	asm_bind(a, goes_on);
}
