/* The layout of the script's memory, and what each program does before and after its clauses. */
#include "d_text.h"
#include "dlang/emit/emit.h"

#define MIN_BUFFER_SIZE 128
#define CACHE_LINE 64
#define MAX_CGROUP_DEPTH 32
#define FRAMES_PER_CPU 4 /* a task, two kinds of interrupt, and a spare */
#define FRAMES_FOR_SLEEPERS 64
#define KEY_ON_STACK (-8)
#define CPU_ON_STACK (-16)

static void lay_out_globals(struct d_emitter *e)
{
	const struct d_compiler *c = e->compiler;
	uint32_t size;

	e->speculations = d_align(
		IN_GLOBALS(drops) + e->script->environment.cpus * D_DROP_KINDS * WORD, CACHE_LINE);
	e->zeroes = e->speculations + d_align(c->options->nspec * sizeof(uint32_t), CACHE_LINE);
	e->variables = e->zeroes + d_align(c->largest_value, CACHE_LINE);
	size = e->variables + c->globals_size;
	map_for_each(literal, &e->script->literals) {
		*(uint32_t *)literal->value = size;
		size += literal->key_size + 1;
	}
	e->script->maps.items[D_MAP_GLOBALS].value_size = d_align(size, WORD);
}

static void lay_out_sites(struct d_script *script)
{
	struct d_site_layout *layout = &script->site_layout;
	uint32_t size = 0;

	vec_for_each(hook, &script->hooks)
		size = MAX(size, d_align((*hook)->enablings.count, 64) / 8);
	size += sizeof(struct d_site);
	if (layout->arguments) {
		layout->arguments = size;
		size += FT_MAX_ARGS * sizeof(struct ft_arg);
	}
	array_for_each(name, layout->names) {
		*name = *name ? size : 0;
		size += *name ? D_NAME_SIZE : 0;
	}
	script->maps.items[D_MAP_SITES].value_size = size;
}

static void lay_out_frame(struct d_emitter *e)
{
	const struct d_compiler *c = e->compiler;
	struct d_script *script = e->script;
	bool sleeps = false;

	vec_for_each(enabled, &script->enabled_clauses)
		if ((*enabled)->copies_stack)
			script->largest_record =
				MAX(script->largest_record,
				    (*enabled)->record_size + sizeof(struct ft_stack) +
					    ((*enabled)->copies_scripts ? D_WALK_SIZE : 0) +
					    (c->options->ustacksize / FT_CHUNK_SIZE + 2) *
						    FT_LARGEST_PIECE);
	script->largest_record = MAX(script->largest_record, sizeof(struct d_fault_record));
	for (e->buffer_size = MIN_BUFFER_SIZE; e->buffer_size < c->options->strsize + 4;)
		e->buffer_size *= 2;
	e->work = sizeof(struct d_frame);
	e->locals = e->work + sizeof(struct d_work) + D_WORK_BUFFERS * e->buffer_size;
	e->scratch = e->locals + c->locals_size + SCRATCH_GUARD;
	e->record = e->scratch + SCRATCH_GUARD + d_scratch_size(e);
	e->frame_size = e->temporaries = e->record + script->largest_record;

	vec_for_each(hook, &script->hooks)
		sleeps |= (*hook)->may_sleep || (*hook)->context == D_CONTEXT_TRACEPOINT;
	script->frame_count =
		FRAMES_PER_CPU * script->environment.cpus + (sleeps ? FRAMES_FOR_SLEEPERS : 0);
}

static void on_stack(struct d_assembler *a, bool store, int16_t offset, int reg)
{
	if (store)
		asm_raw(a, BPF_STX | BPF_MEM | BPF_DW, R_STACK, reg, offset, 0);
	else
		asm_raw(a, BPF_LDX | BPF_MEM | BPF_DW, reg, R_STACK, offset, 0);
}

/* Returns unless the cgroup is the current task's own, or above it. */
static void emit_cgroup_test(struct d_emitter *e)
{
	struct d_assembler *a = &e->assembler;
	d_label next = asm_label(a), outside = asm_label(a), inside = asm_label(a);

	asm_set(a, R_SITE, 0);
	asm_bind(a, next);
	asm_move(a, R1, R_SITE);
	asm_call(a, BPF_FUNC_get_current_ancestor_cgroup_id);
	asm_set(a, R1, (int64_t)e->script->environment.cgroup);
	asm_if_register(a, R0, BPF_JEQ, R1, inside);
	asm_if(a, R0, BPF_JEQ, 0, outside);
	asm_apply(a, R_SITE, BPF_ADD, 1);
	asm_if(a, R_SITE, BPF_JLT, MAX_CGROUP_DEPTH, next);
	asm_bind(a, outside);
	asm_return(a);
	asm_bind(a, inside);
}

static void return_unless(struct d_assembler *a, int reg, int test, int32_t value)
{
	d_label holds = asm_label(a);

	asm_if(a, reg, test, value, holds);
	asm_return(a);
	asm_bind(a, holds);
}

/* The search starts at this CPU's own frames, which are nearly always free. */
static void claim_frame(struct d_emitter *e)
{
	uint32_t count = e->script->frame_count;
	struct d_assembler *a = &e->assembler;
	d_label next = asm_label(a), busy = asm_label(a), claimed = asm_label(a);

	asm_set(a, R_SITE, 0);
	asm_bind(a, next);
	on_stack(a, false, CPU_ON_STACK, R0);
	asm_apply(a, R0, BPF_MUL, FRAMES_PER_CPU);
	asm_apply_register(a, R0, BPF_ADD, R_SITE);
	asm_raw(a, BPF_ALU | BPF_MOD | BPF_K, R0, 0, 0, (int32_t)count);
	on_stack(a, true, KEY_ON_STACK, R0);
	asm_map(a, R1, D_MAP_FRAMES, false);
	asm_offset(a, R2, R_STACK, KEY_ON_STACK);
	asm_call(a, BPF_FUNC_map_lookup_elem);
	asm_if(a, R0, BPF_JEQ, 0, busy);
	asm_set(a, R1, true);
	asm_atomic(a, R0, IN_FRAME(busy), WORD, BPF_XCHG, R1);
	asm_if(a, R1, BPF_JEQ, false, claimed);
	asm_bind(a, busy);
	asm_apply(a, R_SITE, BPF_ADD, 1);
	asm_if(a, R_SITE, BPF_JLT, (int32_t)MIN(count, FRAMES_FOR_SLEEPERS), next);
	d_emit_drop(e, D_DROP_FIRING);
	asm_return(a);
	asm_bind(a, claimed);
	asm_move(a, R_FRAME, R0);
	asm_store(a, R_FRAME, IN_FRAME(passed_over), WORD, R_SITE);
	on_stack(a, false, CPU_ON_STACK, R0);
	asm_store(a, R_FRAME, IN_FRAME(cpu), WORD, R0);
	on_stack(a, false, KEY_ON_STACK, R0);
	asm_store(a, R_FRAME, IN_FRAME(index), WORD, R0);
}

static void clear_locals(struct d_emitter *e)
{
	vec_for_each(each, &e->compiler->locals) {
		const struct d_name *local = *each;
		uint32_t offset = e->locals + local->offset, size = d_stored_size(local->type);

		if (local->type->kind == D_STRING) {
			d_emit_zero(e, offset, WORD);
			d_emit_zero(e, offset + size, WORD);
		} else {
			d_emit_zero(e, offset, size);
		}
	}
	asm_store_value(&e->assembler, R_FRAME, e->work + offsetof(struct d_work, token_at),
			sizeof(uint32_t), 0);
	asm_store_value(&e->assembler, R_FRAME, IN_FRAME(scratch_used), WORD, 0);
	asm_store_value(&e->assembler, R_FRAME, IN_FRAME(scratch_start), WORD, 0);
	asm_store_value(&e->assembler, R_FRAME, IN_FRAME(moment), WORD, 0);
}

/* Whoever sees the frame free, another firing or the reader, must see all that this one did. */
static void release_frame(struct d_assembler *a)
{
	if (D_STORES_ARE_ORDERED) {
		asm_store_value(a, R_FRAME, IN_FRAME(busy), WORD, false);
		return;
	}
	asm_set(a, R1, false);
	asm_atomic(a, R_FRAME, IN_FRAME(busy), WORD, BPF_XCHG, R1);
}

void d_emit_leave(struct d_emitter *e)
{
	if (e->hook->role != D_ROLE_ERROR)
		release_frame(&e->assembler);
	asm_return(&e->assembler);
}

static void emit_from_site_on(struct d_emitter *e)
{
	struct d_assembler *a = &e->assembler;
	d_label found = asm_label(a);

	e->next_temporary = e->temporaries;
	e->on_fault = e->on_skip = asm_label(a);
	d_emit_branch(e, e->hook->checked_guard, false, e->on_skip);
	d_emit_find_site(e, e->on_skip);
	d_emit_branch(e, e->hook->checked_site_guard, true, found);
	asm_bind(a, e->on_skip);
	d_emit_leave(e);
	asm_bind(a, found);
	d_emit_clauses(e, e->hook);
	d_emit_leave(e);
}

static void emit_main(struct d_emitter *e)
{
	const struct d_hook *hook = e->hook;
	const struct d_script *script = e->script;
	struct d_assembler *a = &e->assembler;

	asm_move(a, R_CONTEXT, R1);
	asm_map(a, R_GLOBALS, D_MAP_GLOBALS, true);
	if (hook->role == D_ROLE_PROBE) {
		asm_load(a, R0, R_GLOBALS, IN_GLOBALS(phase), sizeof(uint32_t));
		return_unless(a, R0, BPF_JEQ, D_RUNNING);
	}
	if (!hook->unconfined && !hook->task && !hook->in_scope && script->environment.cgroup)
		emit_cgroup_test(e);
	asm_call(a, BPF_FUNC_get_smp_processor_id);
	if (!hook->unconfined && script->options.cpu >= 0)
		return_unless(a, R0, BPF_JEQ, (int32_t)script->options.cpu);
	on_stack(a, true, CPU_ON_STACK, R0);
	claim_frame(e);
	clear_locals(e);
	/* The context can be read only at constant offsets, and each site has its own. */
	if (hook->context == D_CONTEXT_UPROBE && script->site_layout.arguments)
		d_emit_registers(e, e->work + offsetof(struct d_work, regs), R_CONTEXT);
	d_emit_budget(e);
	emit_from_site_on(e);
}

/* The ERROR clauses are a function of each program, which takes its frame. Returns its start. */
static size_t emit_error_function(struct d_emitter *e)
{
	struct d_assembler *a = &e->assembler;
	size_t start = a->code.count;
	bool called = false;

	vec_for_each(call, &e->calls)
		called |= !call->name;
	if (!called)
		return 0;
	a->unreachable = false;
	e->hook = e->error_hook;
	asm_move(a, R_FRAME, R1);
	asm_map(a, R_GLOBALS, D_MAP_GLOBALS, true);
	emit_from_site_on(e);
	return start;
}

static void emit_hook(struct d_emitter *e, struct d_hook *hook)
{
	size_t error_start;

	e->hook = e->probe_hook = hook;
	e->may_sleep = hook->may_sleep;
	/* Anything else would drop the packet, or hide the event from other tracers. */
	e->assembler.result = hook->context == D_CONTEXT_PACKET || hook->context == D_CONTEXT_EVENT;
	e->epochs = d_count_epochs(e);
	e->calls.count = e->work_done = e->cost = 0;
	emit_main(e);
	error_start = emit_error_function(e);
	if (!asm_finish(&e->assembler))
		d_fail(e->compiler, NULL, "LIMIT", "the script is too long for BPF; shorten it");
	d_spend(e->compiler, (e->work_done + e->assembler.code.count) * 2 * WORD);
	vec_for_each(instruction, &e->assembler.code)
		vec_push(&hook->code, *instruction);
	asm_deinit(&e->assembler);
	if (e->calls.count)
		d_link_routines(e, hook, error_start);
}

void d_emit_script(struct d_compiler *c)
{
	struct d_emitter *e = c->emitter = must_calloc(1, sizeof(*e));

	e->compiler = c;
	e->script = c->script;
	lay_out_globals(e);
	lay_out_sites(e->script);
	lay_out_frame(e);
	d_lay_out_slots(e);
	vec_for_each(hook, &e->script->hooks)
		if ((*hook)->role == D_ROLE_ERROR)
			e->error_hook = *hook;
	vec_for_each(hook, &e->script->hooks)
		if (*hook != e->error_hook && ((*hook)->clauses.count || (*hook)->is_only_guard))
			emit_hook(e, *hook);
	e->script->maps.items[D_MAP_FRAMES].value_size = d_align(e->frame_size, CACHE_LINE);
}

void d_emitter_destroy(struct d_emitter *e)
{
	if (!e)
		return;
	asm_deinit(&e->assembler);
	vec_free(&e->calls);
	d_routines_destroy(e->routines);
	free(e);
}
