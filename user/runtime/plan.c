#include "runtime/plan.h"

#include <assert.h>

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

void plan_finish(struct plan *plan)
{
	array_for_each(step, plan->code.steps) {
		if (step->operation < FT_PLAN_IF_EQUAL)
			continue;
		assert(step->size < MAX_PLAN_LABELS && plan->labels[step->size]);
		step->size = plan->labels[step->size] - 1;
	}
}
