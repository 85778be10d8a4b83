/* The kernel copies the stack that a thread is on. This keeps the others that it came through. */
#include "runtime/go/go.h"

#define MAX_STACK_SIZE (128 << 10)
#define STACK_TOP_SIZE (16 << 10)
/* The frames that start a thread of Go's take less than this. */
#define IDLE_SYSTEM_STACK 512
#define MARKED_FRAMES 32
#define BELOW_SP 8 /* where a frame may have the frame pointer that it saved */

enum {
	G = FT_PLAN_FREE,
	M,
	CURRENT,
	START,
	END,
	SIZE,
	AT,
	PANIC
};
enum {
	HAS_G,
	ON_GOROUTINE,
	ON_OTHER_STACK,
	SYSTEM_STACK,
	KEEP_CALLBACK,
	NO_PANIC,
	NEXT_FRAME,
	DONE,
	FIRST_FREE_LABEL
};

static void load_stack(struct plan *plan, int g)
{
	plan_load(plan, START, g, G_STACK_START);
	plan_load(plan, END, g, G_STACK_END);
}

/* Where no register says how much of a stack is in use. */
static void keep_top_of_stack(struct plan *plan, int label)
{
	plan_add(plan, AT, END, -STACK_TOP_SIZE);
	plan_if(plan, START, FT_PLAN_IF_BELOW, AT, 0, label);
	plan_add(plan, AT, START, 0);
	plan_label(plan, label);
	plan_compute(plan, SIZE, END, FT_PLAN_SUBTRACT, AT, 0);
	plan_keep_counted(plan, AT, SIZE, 0, STACK_TOP_SIZE);
}

/* It saves its stack pointer when it changes stacks itself, but not for a signal or the vDSO. */
static void keep_goroutine(const struct go *go, struct plan *plan, int label)
{
	load_stack(plan, CURRENT);
	if (go->at.g_saved_link)
		plan_keep(plan, CURRENT, go->at.g_saved_link, sizeof(uint64_t));
	plan_load(plan, AT, CURRENT, G_SAVED_SP);
	plan_keep(plan, CURRENT, G_SAVED_PC, sizeof(uint64_t));
	plan_if(plan, AT, FT_PLAN_IF_BELOW, START, 0, label);
	plan_add(plan, AT, AT, -BELOW_SP);
	plan_compute(plan, SIZE, END, FT_PLAN_SUBTRACT, AT, 0);
	plan_keep_counted(plan, AT, SIZE, 0, MAX_STACK_SIZE);
	plan_label(plan, label);
	keep_top_of_stack(plan, label + 1);
}

/* A panic's value is a type and the address of its data, which may be a string's header. */
static void keep_panic_values(struct plan *plan, int64_t value_offset)
{
	plan_load(plan, PANIC, CURRENT, G_PANIC);
	for (int i = 0; i < GO_MAX_PANICS; i++) {
		plan_load(plan, AT, PANIC, value_offset + 8);
		plan_load(plan, SIZE, AT, 8);
		plan_load(plan, AT, AT, 0);
		plan_keep_counted(plan, AT, SIZE, 0, GO_MAX_MESSAGE);
		plan_load(plan, PANIC, PANIC, value_offset + PANIC_LINK);
	}
}

static void keep_panic(struct plan *plan)
{
	plan_load(plan, PANIC, CURRENT, G_PANIC);
	plan_if_zero(plan, PANIC, NO_PANIC);
	/* Go 1.26 moved the value to the start. */
	keep_panic_values(plan, 0);
	keep_panic_values(plan, 8);
	/* All panics end at one place, so what tells them apart is the chain of callers. */
	plan_add(plan, AT, FT_PLAN_FP, 0);
	plan_add(plan, SIZE, FT_PLAN_ZERO, MARKED_FRAMES);
	plan_label(plan, NEXT_FRAME);
	plan_peek(plan, START, AT, 8);
	plan_compute(plan, START, START, FT_PLAN_SUBTRACT, FT_PLAN_BIAS, 0);
	plan_mark(plan, START);
	plan_peek(plan, AT, AT, 0);
	plan_add(plan, SIZE, SIZE, -1);
	plan_if_zero(plan, AT, NO_PANIC);
	plan_if_not_zero(plan, SIZE, NEXT_FRAME);
	plan_label(plan, NO_PANIC);
}

/* As go_current_g() does. It leaves the thread's own g in G. */
static void find_g(const struct go *go, struct plan *plan)
{
	const struct runtime_arch *arch = go->interpreter.arch;

	plan_add(plan, AT, FT_PLAN_ZERO, go->at.tls_g);
	if (go->at.tls_slot)
		plan_load(plan, AT, FT_PLAN_BIAS, (int64_t)go->at.tls_slot);
	plan_compute(plan, AT, AT, FT_PLAN_ADD, FT_PLAN_TLS, 0);
	plan_load(plan, G, AT, 0);
	if (arch->go_g != REGISTER_NONE) {
		plan_choose_register(plan, arch, arch->go_g);
		plan_if_not_zero(plan, G, HAS_G);
		plan_add(plan, G, FT_PLAN_CHOSEN, 0);
		/* On a thread that is not Go's, the register may have anything. */
		plan_peek(plan, M, G, G_M);
		plan_peek(plan, AT, M, M_G0);
		plan_peek(plan, AT, AT, G_M);
		plan_if(plan, AT, FT_PLAN_IF_UNEQUAL, M, 0, DONE);
		plan_label(plan, HAS_G);
	}
	plan_if_zero(plan, G, DONE);
}

void go_write_plan(const struct interpreter *interpreter, struct plan *plan)
{
	const struct go *go = (const struct go *)interpreter;

	if (!go->unwinds)
		return;
	find_g(go, plan);
	plan_load(plan, M, G, G_M);
	plan_load(plan, CURRENT, M, go->at.m_current_g);
	plan_if_zero(plan, CURRENT, SYSTEM_STACK);
	keep_panic(plan);
	load_stack(plan, CURRENT);
	plan_if(plan, FT_PLAN_SP, FT_PLAN_IF_BELOW, START, 0, ON_OTHER_STACK);
	plan_if(plan, FT_PLAN_SP, FT_PLAN_IF_BELOW, END, 0, ON_GOROUTINE);
	plan_label(plan, ON_OTHER_STACK);
	keep_goroutine(go, plan, FIRST_FREE_LABEL);

	/* A signal may have interrupted the system stack. */
	plan_label(plan, SYSTEM_STACK);
	plan_load(plan, AT, M, go->at.m_signal_g);
	plan_if(plan, G, FT_PLAN_IF_UNEQUAL, AT, 0, ON_GOROUTINE);
	plan_load(plan, G, M, M_G0);
	load_stack(plan, G);
	plan_add(plan, END, END, IDLE_SYSTEM_STACK);
	keep_top_of_stack(plan, FIRST_FREE_LABEL + 2);

	/* C may have called back into Go. */
	plan_label(plan, ON_GOROUTINE);
	plan_load(plan, G, M, M_G0);
	load_stack(plan, G);
	plan_load(plan, AT, G, G_SAVED_SP);
	plan_add(plan, AT, AT, -BELOW_SP);
	plan_compute(plan, SIZE, END, FT_PLAN_SUBTRACT, AT, 0);
	plan_if(plan, SIZE, FT_PLAN_IF_BELOW, FT_PLAN_ZERO, IDLE_SYSTEM_STACK, KEEP_CALLBACK);
	/* Of a thread that C started, Go only guesses where the stack ends. */
	plan_add(plan, SIZE, SIZE, STACK_TOP_SIZE);
	plan_label(plan, KEEP_CALLBACK);
	plan_keep_counted(plan, AT, SIZE, 0, MAX_STACK_SIZE);
	plan_label(plan, DONE);
}
