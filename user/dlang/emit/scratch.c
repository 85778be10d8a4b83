/*
 * alloca(), and the functions that copy to its memory.
 * That memory lasts until the clause ends, or, if a clause-local variable may point to it, for as
 * much longer as leaves each clause its scratchsize.
 */
#include "dlang/emit/emit.h"

static int32_t clause_scratch_size(const struct d_emitter *e)
{
	/* The last word is for the byte that follows a copyin(). */
	return (int32_t)(d_align(e->script->options.scratchsize, WORD) + WORD);
}

int32_t d_scratch_size(const struct d_emitter *e)
{
	const struct d_compiler *c = e->compiler;

	return c->uses_scratch ? (1 + c->has_local_pointers) * clause_scratch_size(e) : 0;
}

void d_emit_scratch_reset(struct d_emitter *e)
{
	struct d_assembler *a = &e->assembler;
	d_label kept = asm_label(a);

	if (!e->compiler->uses_scratch)
		return;
	asm_load(a, R0, R_FRAME, IN_FRAME(scratch_used), WORD);
	if (e->compiler->has_local_pointers)
		asm_if(a, R0, BPF_JLE, clause_scratch_size(e), kept);
	asm_set(a, R0, 0);
	asm_bind(a, kept);
	asm_store(a, R_FRAME, IN_FRAME(scratch_used), WORD, R0);
	asm_store(a, R_FRAME, IN_FRAME(scratch_start), WORD, R0);
}

/* Sets R1 to a place and R2 to a size, from two temporaries, so that the verifier bounds them. */
static void point_into_scratch(struct d_emitter *e, uint32_t offset, uint32_t size)
{
	struct d_assembler *a = &e->assembler;

	asm_load(a, R3, R_FRAME, offset, WORD);
	asm_load(a, R2, R_FRAME, size, WORD);
	asm_if(a, R3, BPF_JGT, d_scratch_size(e), e->on_skip);
	asm_if(a, R2, BPF_JGT, clause_scratch_size(e), e->on_skip);
	asm_offset(a, R1, R_FRAME, e->scratch);
	asm_apply_register(a, R1, BPF_ADD, R3);
	e->cost += D_COST_OF_COPY(clause_scratch_size(e));
	/* The verifier bounds offset and size separately, so the frame must fit both maxima. */
	e->frame_size = MAX(e->frame_size, e->scratch + d_scratch_size(e) + clause_scratch_size(e));
}

/* Returns the temporary that has the offset of the new memory. */
static uint32_t allocate(struct d_emitter *e, uint32_t size, bool with_nul)
{
	struct d_assembler *a = &e->assembler;
	uint32_t offset = d_temporary(e, WORD);

	asm_load(a, R0, R_FRAME, size, WORD);
	d_emit_require(e, R0, BPF_JLE, (int32_t)e->script->options.scratchsize, D_FAULT_SCRATCH,
		       R0);
	asm_load(a, R1, R_FRAME, IN_FRAME(scratch_used), WORD);
	asm_store(a, R_FRAME, offset, WORD, R1);
	asm_apply_register(a, R1, BPF_ADD, R0);
	asm_apply(a, R1, BPF_ADD, WORD - 1 + with_nul);
	asm_apply(a, R1, BPF_AND, -(int32_t)WORD);
	asm_move(a, R2, R1);
	asm_load(a, R3, R_FRAME, IN_FRAME(scratch_start), WORD);
	asm_apply_register(a, R2, BPF_SUB, R3);
	d_emit_require(e, R2, BPF_JLE, clause_scratch_size(e) - (with_nul ? 0 : (int32_t)WORD),
		       D_FAULT_SCRATCH, R0);
	asm_store(a, R_FRAME, IN_FRAME(scratch_used), WORD, R1);
	return offset;
}

static void give_address(struct d_emitter *e, uint32_t offset)
{
	d_emit_address(e, R0, R_FRAME, e->scratch);
	asm_load(&e->assembler, R1, R_FRAME, offset, WORD);
	asm_apply_register(&e->assembler, R0, BPF_ADD, R1);
}

static void copy_in(struct d_emitter *e, uint32_t source, uint32_t offset, uint32_t size,
		    enum bpf_func_id helper)
{
	struct d_assembler *a = &e->assembler;

	point_into_scratch(e, offset, size);
	asm_load(a, R3, R_FRAME, source, WORD);
	if (helper != BPF_FUNC_probe_read_kernel)
		d_emit_extend(e, R3, __builtin_popcountll(FT_UNTAGGED(UINT64_MAX)), false);
	asm_call(a, helper);
	asm_load(a, R1, R_FRAME, source, WORD);
	d_emit_require(e, R0, BPF_JEQ, 0, D_FAULT_ADDRESS, R1);
}

static enum bpf_func_id user_reader(const struct d_emitter *e)
{
	return e->may_sleep ? BPF_FUNC_copy_from_user : BPF_FUNC_probe_read_user;
}

/*
 * Faults if the memory at an address is scratch that has not all been allocated. Returns the
 * temporary that has its offset. `elsewhere` is for an address that is no scratch at all.
 */
static uint32_t check_allocated(struct d_emitter *e, uint32_t address, uint32_t size,
				d_label elsewhere)
{
	struct d_assembler *a = &e->assembler;
	uint32_t offset = d_temporary(e, WORD);
	d_label fits = asm_label(a);

	asm_load(a, R0, R_FRAME, address, WORD);
	d_emit_address(e, R2, R_FRAME, e->scratch);
	asm_move(a, R1, R0);
	asm_apply_register(a, R1, BPF_SUB, R2);
	asm_store(a, R_FRAME, offset, WORD, R1);
	asm_load(a, R2, R_FRAME, IN_FRAME(scratch_used), WORD);
	asm_if_register(a, R1, BPF_JGE, R2, elsewhere);
	asm_apply_register(a, R2, BPF_SUB, R1);
	asm_load(a, R3, R_FRAME, size, WORD);
	asm_if_register(a, R3, BPF_JLE, R2, fits);
	d_emit_fault(e, D_FAULT_SIZE, R3);
	asm_bind(a, fits);
	return offset;
}

static void copy_to_allocated(struct d_emitter *e, uint32_t source, uint32_t destination,
			      uint32_t size, enum bpf_func_id helper)
{
	struct d_assembler *a = &e->assembler;
	d_label elsewhere = asm_label(a), done = asm_label(a);

	asm_load(a, R0, R_FRAME, size, WORD);
	asm_if(a, R0, BPF_JEQ, 0, done);
	copy_in(e, source, check_allocated(e, destination, size, elsewhere), size, helper);
	asm_goto(a, done);
	asm_bind(a, elsewhere);
	d_emit_fault(e, D_FAULT_ADDRESS, R0);
	asm_bind(a, done);
}

void d_emit_alloca(struct d_emitter *e, const struct d_node *call)
{
	uint32_t size = d_emit_to_temporary(e, call->arguments[0]),
		 offset = allocate(e, size, false);

	point_into_scratch(e, offset, size);
	asm_set(&e->assembler, R3, 0);
	asm_call(&e->assembler, BPF_FUNC_probe_read_kernel); /* which fails, and leaves zeroes */
	give_address(e, offset);
}

void d_emit_copyin(struct d_emitter *e, const struct d_node *call)
{
	uint32_t source = d_emit_to_temporary(e, call->arguments[0]);
	uint32_t size = d_emit_to_temporary(e, call->arguments[1]),
		 offset = allocate(e, size, true);

	copy_in(e, source, offset, size, user_reader(e));
	/* Scripts make a string of what has no NUL, so the byte after it must be one. */
	asm_load(&e->assembler, R0, R_FRAME, offset, WORD);
	asm_load(&e->assembler, R1, R_FRAME, size, WORD);
	asm_apply_register(&e->assembler, R0, BPF_ADD, R1);
	asm_if(&e->assembler, R0, BPF_JGT, d_scratch_size(e), e->on_skip);
	asm_apply_register(&e->assembler, R0, BPF_ADD, R_FRAME);
	asm_store_value(&e->assembler, R0, e->scratch, 1, 0);
	give_address(e, offset);
}

void d_emit_copyinto(struct d_emitter *e, const struct d_node *call)
{
	uint32_t source = d_emit_to_temporary(e, call->arguments[0]);
	uint32_t size = d_emit_to_temporary(e, call->arguments[1]);

	copy_to_allocated(e, source, d_emit_to_temporary(e, call->arguments[2]), size,
			  user_reader(e));
}

void d_emit_bcopy(struct d_emitter *e, const struct d_node *call)
{
	uint32_t source = d_emit_to_temporary(e, call->arguments[0]);
	uint32_t destination = d_emit_to_temporary(e, call->arguments[1]);
	uint32_t size = d_emit_to_temporary(e, call->arguments[2]);
	d_label checked = asm_label(&e->assembler);

	check_allocated(e, source, size, checked);
	asm_bind(&e->assembler, checked);
	copy_to_allocated(e, source, destination, size, BPF_FUNC_probe_read_kernel);
}
