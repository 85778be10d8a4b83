#include "live/walker.h"

#include "runtime/plan.h"

#define MAX_STEPS (1 << 18)
#define MAX_KEPT_ONCE (1 << 20)

struct walk {
	struct live_memory *memory;
	uint64_t registers[FT_PLAN_REGISTERS];
	size_t next_step;
	struct map seen;
};

static uint64_t load_number(struct walk *w, uint64_t address, size_t size, bool keep)
{
	uint64_t number = 0;

	size = MIN(size, sizeof(number));
	return (keep ? live_memory_keep : live_memory_peek)(w->memory, address, &number, size)
		       ? number
		       : 0;
}

static bool was_seen(struct walk *w, uint64_t a, uint64_t b)
{
	const uint64_t key[] = { w->next_step, a, b };
	bool seen = map_get(&w->seen, KEY(key));

	map_put(&w->seen, KEY(key), w);
	return seen;
}

/* False at the plan's end. With no default case, the compiler asks for each new operation. */
static bool take_step(struct walk *w, const struct ft_plan_step *step)
{
	uint64_t a = w->registers[step->a], b = w->registers[step->b] + step->number;
	uint64_t *to = &w->registers[step->to];

	switch ((enum ft_plan_operation)step->operation) {
	case FT_PLAN_END:
		return false;
	case FT_PLAN_LOAD:
	case FT_PLAN_PEEK:
		*to = load_number(w, a + b, step->size, step->operation == FT_PLAN_LOAD);
		break;
	case FT_PLAN_KEEP:
		live_memory_keep(w->memory, a, NULL, MIN(b, step->size));
		break;
	case FT_PLAN_KEEP_ONCE:
		*to = MIN(b, MAX_KEPT_ONCE);
		live_memory_keep(w->memory, a, NULL, *to);
		break;
	case FT_PLAN_REGISTER:
		*to = w->registers[(a + b) % FT_PLAN_REGISTERS];
		break;
	case FT_PLAN_MARK:
	case FT_PLAN_IF_KNOWN:
		break;
	case FT_PLAN_FOUND:
		live_memory_keep_word(w->memory, ft_found_address(w->registers[FT_PLAN_TLS], b), a);
		break;
	case FT_PLAN_ADD:
		*to = a + b;
		break;
	case FT_PLAN_SUBTRACT:
		*to = a - b;
		break;
	case FT_PLAN_MULTIPLY:
		*to = a * b;
		break;
	case FT_PLAN_AND:
		*to = a & b;
		break;
	case FT_PLAN_SHIFT_LEFT:
		*to = a << (b & 63);
		break;
	case FT_PLAN_SHIFT_RIGHT:
		*to = a >> (b & 63);
		break;
	case FT_PLAN_IF_EQUAL:
		w->next_step = a == b ? step->size : w->next_step;
		break;
	case FT_PLAN_IF_UNEQUAL:
		w->next_step = a != b ? step->size : w->next_step;
		break;
	case FT_PLAN_IF_BELOW:
		w->next_step = a < b ? step->size : w->next_step;
		break;
	case FT_PLAN_IF_SEEN:
		w->next_step = was_seen(w, a, b) ? step->size : w->next_step;
		break;
	}
	return true;
}

static void run_plan(struct live_memory *memory, const struct live_interpreter *interpreter,
		     const struct ft_regs *regs)
{
	const struct ft_plan *plan = &interpreter->plan->code;
	/* The main thread's stack is above its control block, and its end is not known here. */
	uint64_t stack_end =
		regs->slot[FT_TLS] > regs->slot[FT_SP] ? regs->slot[FT_TLS] : UINT64_MAX;
	struct walk w = { memory,
			  { [FT_PLAN_BIAS] = interpreter->bias,
			    [FT_PLAN_TLS] = regs->slot[FT_TLS],
			    [FT_PLAN_STACK_END] = stack_end,
			    [FT_PLAN_PC] = regs->slot[FT_PC],
			    [FT_PLAN_SP] = regs->slot[FT_SP],
			    [FT_PLAN_FP] = regs->slot[FT_FP] } };

	for (size_t steps = 0; steps < MAX_STEPS; steps++)
		if (!take_step(&w, &plan->steps[w.next_step++ % ARRAY_SIZE(plan->steps)]))
			break;
	map_deinit(&w.seen);
}

void walker_run_plans(struct live_memory *memory, const struct ft_regs *regs)
{
	vec_for_each(interpreter, &memory->interpreters)
		run_plan(memory, interpreter, regs);
}
