/* Calls of routines and helpers, and what a probe knows of where it fired. */
#include "dlang/emit/emit.h"

#define ROUTINE_ARGUMENTS 4
#define MAX_STACK_SIZE (127 * WORD)

void d_emit_routine(struct d_emitter *e, const char *name, const struct d_type *result)
{
	struct d_assembler *a = &e->assembler;
	uint32_t value = e->work + offsetof(struct d_work, result), copy;
	d_label done = asm_label(a);

	asm_offset(a, R1, R_FRAME, e->work);
	if (!a->unreachable)
		vec_push(&e->calls, { a->code.count, name });
	asm_raw(a, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 0);
	asm_load(a, R3, R_FRAME, value, WORD);
	d_emit_require(e, R0, BPF_JEQ, 0, D_FAULT_NONE, R3);
	asm_move(a, R0, R3);
	if (result->kind != D_STRING) {
		d_emit_extend(e, R0, 8 * result->size, result->is_signed);
		return;
	}
	/* The next routine will overwrite it. */
	copy = d_temporary(e, d_stored_size(result));
	asm_if(a, R0, BPF_JEQ, 0, done);
	asm_offset(a, R1, R_FRAME, copy);
	asm_set(a, R2, result->size + 1);
	asm_call(a, BPF_FUNC_probe_read_kernel_str);
	e->cost += D_COST_OF_SCAN(result->size);
	d_emit_address(e, R0, R_FRAME, copy);
	asm_bind(a, done);
}

static void emit_routine_call(struct d_emitter *e, const struct d_node *call)
{
	uint32_t temporaries[ROUTINE_ARGUMENTS] = {}, first = e->next_temporary;

	for (uint32_t i = 0; i < call->count; i++)
		if (call->arguments[i]->kind != D_NODE_CONSTANT)
			temporaries[i] = d_emit_to_temporary(e, call->arguments[i]);
	for (uint32_t i = 0; i < ROUTINE_ARGUMENTS; i++) {
		if (temporaries[i])
			asm_load(&e->assembler, (int)(R2 + i), R_FRAME, temporaries[i], WORD);
		else
			asm_set(&e->assembler, (int)(R2 + i),
				i < call->count ? call->arguments[i]->value : 0);
	}
	e->next_temporary = first;
	e->line = call->position.line;
	d_emit_routine(e, call->function->routine, call->type);
}

void d_emit_call(struct d_emitter *e, const struct d_node *call)
{
	const struct d_function *function = call->function;

	if (function->routine) {
		emit_routine_call(e, call);
	} else if (function->emit) {
		function->emit(e, call);
	} else {
		asm_call(&e->assembler, function->helper);
		d_emit_extend(e, R0, 8 * call->type->size, call->type->is_signed);
	}
}

void d_emit_not_a_value(struct d_emitter *e, const struct d_node *call)
{
	d_fail(e->compiler, &call->position, "OP_ACT", "%s( ) can only be recorded, or be a key",
	       call->function->name);
}

void d_emit_byte_swap(struct d_emitter *e, const struct d_node *call)
{
	d_emit(e, call->arguments[0]);
	asm_raw(&e->assembler, BPF_ALU | BPF_END | BPF_TO_BE, R0, 0, 0,
		(int32_t)(8 * call->type->size));
}

void d_emit_raise(struct d_emitter *e, const struct d_node *call)
{
	d_emit(e, call->arguments[0]);
	asm_move(&e->assembler, R1, R0);
	asm_call(&e->assembler, BPF_FUNC_send_signal);
	d_emit_require(e, R0, BPF_JEQ, 0, D_FAULT_OPERATION, R0);
}

void d_emit_comm_at(struct d_emitter *e, uint32_t offset)
{
	asm_offset(&e->assembler, R1, R_FRAME, offset);
	asm_set(&e->assembler, R2, FT_COMM_SIZE);
	asm_call(&e->assembler, BPF_FUNC_get_current_comm);
}

void d_emit_comm(struct d_emitter *e, const struct d_node *call)
{
	uint32_t comm = d_temporary(e, FT_COMM_SIZE);

	d_emit_comm_at(e, comm);
	d_emit_address(e, R0, R_FRAME, comm);
}

void d_emit_user_regs(struct d_emitter *e, const struct d_node *call)
{
	struct d_assembler *a = &e->assembler;

	asm_call(a, BPF_FUNC_get_current_task_btf);
	asm_move(a, R1, R0);
	asm_call(a, BPF_FUNC_task_pt_regs);
	d_emit_address(e, R0, R0, 0);
}

void d_emit_stack(struct d_emitter *e, uint32_t offset, uint32_t size, bool user)
{
	struct d_assembler *a = &e->assembler;
	d_label taken = asm_label(a);
	bool has_none = e->hook->role == D_ROLE_ERROR || e->hook->context == D_CONTEXT_PACKET ||
			(!user && (e->hook->context == D_CONTEXT_RUN ||
				   e->hook->context == D_CONTEXT_UPROBE));

	if (has_none) {
		d_emit_zero(e, offset, size);
	} else {
		asm_move(a, R1, R_CONTEXT);
		asm_offset(a, R2, R_FRAME, offset);
		asm_set(a, R3, size);
		asm_set(a, R4, user ? BPF_F_USER_STACK : e->hook->own_frames);
		asm_call(a, BPF_FUNC_get_stack);
		e->cost += D_COST_OF_STACK;
		asm_if(a, R0, BPF_JSGE, 0, taken);
	}
	asm_set(a, R0, 0);
	asm_bind(a, taken);
}

void d_emit_stack_depth(struct d_emitter *e, const struct d_node *call)
{
	d_emit_stack(e, d_temporary(e, MAX_STACK_SIZE), MAX_STACK_SIZE, call->arguments[0]->value);
	asm_apply(&e->assembler, R0, BPF_DIV, WORD);
}

void d_emit_caller(struct d_emitter *e, const struct d_node *call)
{
	uint32_t frames = d_temporary(e, 2 * WORD);

	d_emit_stack(e, frames, 2 * WORD, call->arguments[0]->value);
	asm_load(&e->assembler, R0, R_FRAME, frames + WORD, WORD);
}

void d_emit_context(struct d_emitter *e, const struct d_node *call)
{
	asm_load(&e->assembler, R0, R_CONTEXT, call->arguments[0]->value * WORD, WORD);
	d_emit_address(e, R0, R0, 0); /* the verifier knows which of fentry's are pointers */
}

void d_emit_error_argument(struct d_emitter *e, const struct d_node *call)
{
	asm_load(&e->assembler, R0, R_FRAME,
		 IN_FRAME(error_args) + call->arguments[0]->value * WORD, WORD);
}

void d_emit_cookie(struct d_emitter *e, const struct d_node *call)
{
	asm_move(&e->assembler, R1, R_CONTEXT);
	asm_call(&e->assembler, BPF_FUNC_get_attach_cookie);
	d_emit_extend(e, R0, 32, false);
}

void d_emit_probe_id(struct d_emitter *e, const struct d_node *call)
{
	asm_load(&e->assembler, R0, R_SITE, offsetof(struct d_site, probe_id), sizeof(uint32_t));
}

void d_emit_site_flags(struct d_emitter *e, const struct d_node *call)
{
	asm_load(&e->assembler, R0, R_SITE, offsetof(struct d_site, flags), WORD);
}

void d_emit_is_nested(struct d_emitter *e, const struct d_node *call)
{
	asm_load(&e->assembler, R0, R_FRAME, IN_FRAME(passed_over), WORD);
}

void d_emit_context_address(struct d_emitter *e, const struct d_node *call)
{
	d_emit_address(e, R0, R_CONTEXT, 0);
}

void d_emit_system(struct d_emitter *e, const struct d_node *call)
{
	struct d_assembler *a = &e->assembler;

	d_emit(e, call->arguments[0]);
	d_emit_require(e, R0, BPF_JLT, D_SYSTEM_VALUES, D_FAULT_INDEX, R0);
	asm_apply(a, R0, BPF_MUL, WORD);
	asm_apply_register(a, R0, BPF_ADD, R_GLOBALS);
	asm_load(a, R0, R0, IN_GLOBALS(system), WORD);
}

/* These two only mark a part as needed. It is given its offset once all have been marked. */
void d_use_site_name(struct d_compiler *c, struct d_node *call)
{
	c->script->site_layout.names[call->arguments[0]->value] = true;
}

void d_use_site_arguments(struct d_compiler *c, struct d_node *call)
{
	c->script->site_layout.arguments = true;
}

void d_emit_site_name(struct d_emitter *e, const struct d_node *call)
{
	d_emit_address(e, R0, R_SITE, e->script->site_layout.names[call->arguments[0]->value]);
}

void d_emit_site_argument(struct d_emitter *e, const struct d_node *call)
{
	uint32_t spec = e->script->site_layout.arguments +
			call->arguments[0]->value * sizeof(struct ft_arg);

	asm_load(&e->assembler, R2, R_SITE, spec, WORD);
	asm_load(&e->assembler, R3, R_SITE, spec + WORD, WORD);
	asm_set(&e->assembler, R4, 0);
	asm_set(&e->assembler, R5, 0);
	d_emit_routine(e, "d_site_argument", call->type);
}
