#include "runtime/plan.h"

#include <assert.h>

#include "runtime/reader.h"

void plan_add_step(struct plan *plan, struct ft_plan_step step)
{
	/* The last stays FT_PLAN_END. */
	assert(plan->count + 1 < FT_PLAN_STEPS);
	assert(MAX(step.to, MAX(step.a, step.b)) < FT_PLAN_REGISTERS);
	plan->code.steps[plan->count++] = step;
}

void plan_label(struct plan *plan, int label)
{
	assert(label < MAX_PLAN_LABELS && !plan->labels[label]);
	plan->labels[label] = plan->count + 1;
}

int plan_new_label(struct plan *plan)
{
	assert(plan->new_labels < MAX_PLAN_LABELS);
	return MAX_PLAN_LABELS - (int)++plan->new_labels;
}

void plan_keep_text(struct plan *plan, int base, int size)
{
	int is_short = plan_new_label(plan);

	plan_keep_counted(plan, base, size, 0, MAX_READ_TEXT);
	plan_mark(plan, size);
	/* What is around a short text differs from run to run, so only its first byte is marked. */
	plan_load_sized(plan, PLAN_SCRATCH, base, 0, 1);
	plan_if(plan, size, FT_PLAN_IF_BELOW, FT_PLAN_ZERO, sizeof(uint64_t), is_short);
	plan_add_step(plan, (struct ft_plan_step){ FT_PLAN_LOAD, PLAN_SCRATCH, base, size,
						   sizeof(uint64_t), -(int64_t)sizeof(uint64_t) });
	plan_label(plan, is_short);
	plan_mark(plan, PLAN_SCRATCH);
}

void plan_choose_register(struct plan *plan, const struct runtime_arch *arch, enum reg reg)
{
	arch_for_each_register(info, runtime_cpu(arch))
		if (info->reg == reg)
			plan->code.chosen_slot = info->slot;
}

void plan_unsign(struct plan *plan, const struct runtime_arch *arch, int address)
{
	uint64_t mask = runtime_unsigned(arch, UINT64_MAX);

	if (mask != UINT64_MAX)
		plan_and(plan, address, address, (int64_t)mask);
}

void plan_finish(struct plan *plan)
{
	array_for_each(step, plan->code.steps) {
		if (step->operation < FT_PLAN_IF_EQUAL)
			continue;
		assert(step->size < MAX_PLAN_LABELS && plan->labels[step->size]);
		step->size = plan->labels[step->size] - 1;
	}
}
