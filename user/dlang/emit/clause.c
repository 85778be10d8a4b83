/* A hook's clauses, one after another: which of them run, their records, and their faults. */
#include "dlang/emit/emit.h"

#define IN_RECORD(member) offsetof(struct d_record, member)
#define ID_SIZE sizeof(uint32_t)

void d_emit_action(struct d_emitter *e, const struct d_node *node)
{
	d_emit_values(e, &node->keys, e->record, false);
	if (!node->action->flag_offset)
		return;
	asm_store_value(&e->assembler, R_FRAME, e->record + node->action->flag_offset, WORD, true);
	asm_store_value(&e->assembler, R_FRAME, e->recorded, WORD, true);
}

void d_emit_exit(struct d_emitter *e, const struct d_node *call)
{
	d_emit(e, call->arguments[0]);
	asm_store(&e->assembler, R_GLOBALS, IN_GLOBALS(exit_status), ID_SIZE, R0);
	asm_store_value(&e->assembler, R_GLOBALS, IN_GLOBALS(phase), ID_SIZE, D_STOPPED);
}

/* Fills in a struct ft_stack. These are plain loads, since the verifier knows the task's type. */
static void describe_user_stack(struct d_emitter *e, uint32_t stack)
{
	struct d_assembler *a = &e->assembler;
	d_label described = asm_label(a);

	asm_call(a, BPF_FUNC_get_current_task_btf);
	asm_load(a, R1, R0,
		 d_constant(e, D_OFFSET_TASK_THREAD) + d_constant(e, D_OFFSET_THREAD_POINTER),
		 WORD);
	asm_store(a, R_FRAME, stack + offsetof(struct ft_stack, regs.slot[FT_TLS]), WORD, R1);
	asm_store_value(a, R_FRAME, stack + offsetof(struct ft_stack, first_sp), WORD, 0);
	asm_load(a, R1, R0, d_constant(e, D_OFFSET_TASK_MM), WORD);
	asm_if(a, R1, BPF_JEQ, 0, described);
	asm_load(a, R1, R1, d_constant(e, D_OFFSET_MM_START_STACK), WORD);
	asm_store(a, R_FRAME, stack + offsetof(struct ft_stack, first_sp), WORD, R1);
	asm_bind(a, described);
	asm_move(a, R1, R0);
	asm_call(a, BPF_FUNC_task_pt_regs);
	d_emit_registers(e, stack + offsetof(struct ft_stack, regs), R0);
}

/* Appends the registers and the stack's pages, and leaves the record's size in a temporary. */
static void copy_user_stack(struct d_emitter *e, uint32_t size, uint32_t total)
{
	struct d_assembler *a = &e->assembler;

	describe_user_stack(e, e->record + size);
	asm_set(a, R2, size);
	asm_set(a, R3, e->script->options.ustacksize);
	asm_set(a, R4, 0);
	asm_set(a, R5, 0);
	d_emit_routine(e, "d_copy_user_stack", &(struct d_type){ .kind = D_INTEGER, .size = WORD });
	asm_store(a, R_FRAME, total, WORD, R0);
}

/* Appends an interpreter's blocks to that, and adds their size to the temporary. */
static void copy_scripts(struct d_emitter *e, uint32_t size, uint32_t total)
{
	struct d_assembler *a = &e->assembler;
	d_label done = asm_label(a);

	asm_load(a, R1, R_FRAME, total, WORD);
	asm_if(a, R1, BPF_JGT, (int32_t)(e->script->largest_record - D_WALK_SIZE), done);
	asm_apply(a, R1, BPF_ADD, (int32_t)e->record);
	asm_apply_register(a, R1, BPF_ADD, R_FRAME);
	asm_offset(a, R2, R_FRAME, e->record + size);
	asm_offset(a, R3, R_FRAME, e->work);
	asm_raw(a, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, D_CALL_OF_WALKER);
	asm_load(a, R1, R_FRAME, total, WORD);
	asm_apply_register(a, R1, BPF_ADD, R0);
	asm_store(a, R_FRAME, total, WORD, R1);
	asm_bind(a, done);
}

/* A wake-up costs ten times a probe, so the reader polls, unless this record fills the ring up. */
static void choose_wakeup(struct d_emitter *e, uint32_t size)
{
	struct d_assembler *a = &e->assembler;
	d_label chosen = asm_label(a);

	asm_map(a, R1, D_MAP_RECORDS, false);
	asm_set(a, R2, BPF_RB_AVAIL_DATA);
	asm_call(a, BPF_FUNC_ringbuf_query);
	asm_load(a, R1, R_GLOBALS, IN_GLOBALS(wakeup_level), WORD);
	asm_apply_register(a, R1, BPF_SUB, R0);
	asm_set(a, R4, BPF_RB_NO_WAKEUP);
	asm_if(a, R1, BPF_JGT, (int32_t)(size + BPF_RINGBUF_HDR_SZ), chosen);
	asm_set(a, R4, BPF_RB_FORCE_WAKEUP);
	asm_bind(a, chosen);
}

/* enabled is NULL for a fault's record. */
static void submit(struct d_emitter *e, const struct d_enabled_clause *enabled, uint32_t size)
{
	bool has_stack = enabled && enabled->copies_stack;
	uint32_t most = has_stack ? e->script->largest_record : size, total = d_temporary(e, WORD);
	struct d_assembler *a = &e->assembler;
	d_label done = asm_label(a);

	asm_store_value(a, R_FRAME, e->record + IN_RECORD(clause), ID_SIZE,
			(int32_t)(enabled ? enabled->id : D_FAULT_RECORD));
	asm_load(a, R0, R_SITE, offsetof(struct d_site, id), ID_SIZE);
	asm_store(a, R_FRAME, e->record + IN_RECORD(site), ID_SIZE, R0);
	asm_load(a, R0, R_FRAME, IN_FRAME(cpu), WORD);
	asm_store(a, R_FRAME, e->record + IN_RECORD(cpu), ID_SIZE, R0);
	if (has_stack)
		copy_user_stack(e, size, total);
	if (has_stack && enabled->copies_scripts)
		copy_scripts(e, size, total);
	if (enabled && enabled->exits)
		asm_set(a, R4, BPF_RB_FORCE_WAKEUP);
	else
		choose_wakeup(e, most);
	asm_set(a, R3, size);
	if (has_stack) {
		asm_load(a, R3, R_FRAME, total, WORD);
		asm_if(a, R3, BPF_JGT, (int32_t)most, done);
	}
	asm_map(a, R1, D_MAP_RECORDS, false);
	asm_offset(a, R2, R_FRAME, e->record);
	asm_call(a, BPF_FUNC_ringbuf_output);
	e->cost += D_COST_OF_COPY(has_stack ? size + 2 * e->script->options.ustacksize : size);
	asm_if(a, R0, BPF_JEQ, 0, done);
	d_emit_drop(e, D_DROP_RECORD);
	asm_bind(a, done);
}

/* R0 is the fault, R1 where it was, and R2 its line. */
static void report_fault(struct d_emitter *e, const struct d_enabled_clause *enabled)
{
	struct d_assembler *a = &e->assembler;

	asm_store(a, R_FRAME, IN_FRAME(error_args[D_ERROR_FAULT]), WORD, R0);
	asm_store(a, R_FRAME, IN_FRAME(error_args[D_ERROR_PC]), WORD, R1);
	asm_store(a, R_FRAME, IN_FRAME(error_args[D_ERROR_LINE]), WORD, R2);
	asm_store_value(a, R_FRAME, IN_FRAME(error_args[D_ERROR_CLAUSE]), WORD,
			(int32_t)enabled->clause->number);
	d_emit_probe_id(e, NULL);
	asm_store(a, R_FRAME, IN_FRAME(error_args[D_ERROR_PROBE]), WORD, R0);
	for (uint32_t i = 0; i < D_ERROR_ARGS; i++) {
		asm_load(a, R0, R_FRAME, IN_FRAME(error_args) + i * WORD, WORD);
		asm_store(a, R_FRAME, e->record + offsetof(struct d_fault_record, args) + i * WORD,
			  WORD, R0);
	}
	submit(e, NULL, sizeof(struct d_fault_record));
	d_emit_charge_for_fault(e);
	if (!e->error_hook || e->hook == e->error_hook || a->unreachable)
		return;
	asm_move(a, R1, R_FRAME);
	vec_push(&e->calls, { a->code.count });
	asm_raw(a, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 0);
}

/* Goes on if one of the clause's descriptions matches this site, and this process. */
static void test_description(struct d_emitter *e, const struct d_enabling *enabling,
			     d_label matches)
{
	size_t bit = enabling - e->hook->enablings.items;
	struct d_assembler *a = &e->assembler;
	d_label next = asm_label(a);

	asm_load(a, R0, R_SITE, sizeof(struct d_site) + bit / 8, 1);
	asm_apply(a, R0, BPF_AND, 1 << bit % 8);
	asm_if(a, R0, BPF_JEQ, 0, next);
	if (enabling->pid) {
		d_emit(e, e->hook->checked_pid);
		asm_if(a, R0, BPF_JNE, enabling->pid, next);
	}
	if (enabling->condition)
		d_emit_branch(e, enabling->checked_condition, false, next);
	asm_goto(a, matches);
	asm_bind(a, next);
}

/*
 * Goes on if one of the clause's descriptions matches this site, and this process. Those with a
 * condition come last, so that a system call's own name outranks another system's for it.
 */
static void test_descriptions(struct d_emitter *e, const struct d_clause *clause)
{
	d_label matches = asm_label(&e->assembler);

	for (int conditional = 0; conditional < 2; conditional++)
		vec_for_each(enabling, &e->hook->enablings)
			if (enabling->description->clause == clause &&
			    !!enabling->condition == conditional)
				test_description(e, enabling, matches);
	asm_goto(&e->assembler, e->on_skip);
	asm_bind(&e->assembler, matches);
}

static void emit_body(struct d_emitter *e, const struct d_enabled_clause *enabled)
{
	struct d_assembler *a = &e->assembler;
	bool always = enabled->is_default;

	e->recorded = d_temporary(e, WORD);
	for (const struct d_action *action = enabled->actions; action; action = action->next) {
		always |= !action->flag_offset && action->kind != D_IDENTIFY;
		if (action->flag_offset)
			asm_store_value(a, R_FRAME, e->record + action->flag_offset, WORD, false);
	}
	if (enabled->actions || always) {
		asm_store_value(a, R_FRAME, e->recorded, WORD, false);
		asm_store_value(a, R_FRAME, e->record + IN_RECORD(speculation), ID_SIZE, 0);
	}
	d_emit(e, enabled->body);
	if (!enabled->actions && !always)
		return;
	if (!always) {
		asm_load(a, R0, R_FRAME, e->recorded, WORD);
		asm_if(a, R0, BPF_JEQ, 0, e->on_skip);
	}
	if (enabled->identify)
		d_emit(e, enabled->identify);
	submit(e, enabled, enabled->record_size);
}

static void emit_clause(struct d_emitter *e, const struct d_enabled_clause *enabled)
{
	struct d_assembler *a = &e->assembler;
	struct d_charge charge;

	if (!enabled->clause->position.source->library)
		e->compiler->user_position = enabled->clause->position;
	e->next_temporary = e->temporaries;
	e->last_relay = a->code.count;
	e->on_fault = asm_label(a);
	e->on_skip = asm_label(a);
	if (e->hook->role != D_ROLE_END && e->hook->role != D_ROLE_ERROR) {
		asm_load(a, R0, R_GLOBALS, IN_GLOBALS(phase), ID_SIZE);
		asm_if(a, R0, BPF_JEQ, D_STOPPED, e->on_skip);
	}
	test_descriptions(e, enabled->clause);
	d_emit_scratch_reset(e);
	e->line = e->compiler->user_position.line;
	if (enabled->predicate) {
		charge = d_begin_charge(e);
		d_emit_branch(e, enabled->predicate, false, e->on_skip);
		d_end_charge(e, charge);
	}
	charge = d_begin_charge(e);
	emit_body(e, enabled);
	d_end_charge(e, charge);
	asm_goto(a, e->on_skip);
	asm_bind(a, e->on_fault);
	report_fault(e, enabled);
	asm_bind(a, e->on_skip);
	if (!asm_finish(a))
		d_fail(e->compiler, NULL, "LIMIT",
		       "this clause is too long for BPF; split it in two");
}

void d_emit_clauses(struct d_emitter *e, const struct d_hook *hook)
{
	for (int pass = 0; pass < 2; pass++)
		vec_for_each(enabled, &hook->clauses)
			if (((*enabled)->clause->position.source->library != hook->library_first) ==
			    pass)
				emit_clause(e, *enabled);
}
