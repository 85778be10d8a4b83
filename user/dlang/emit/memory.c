/* Moving bytes: between addresses, the frame and maps. */
#include "dlang/emit/emit.h"

#define MAX_INLINE_ZEROES 64
#define MAX_FAST_ZEROES 264 /* a string of the default size */

void d_emit_address(struct d_emitter *e, int to, int base, uint32_t offset)
{
	struct d_assembler *a = &e->assembler;

	asm_store(a, R_FRAME, IN_FRAME(word), WORD, base);
	asm_load(a, to, R_FRAME, IN_FRAME(word), WORD);
	asm_offset(a, to, to, offset);
}

void d_emit_zero(struct d_emitter *e, uint32_t offset, uint32_t size)
{
	struct d_assembler *a = &e->assembler;

	if (size <= (d_favours_speed(e) ? MAX_FAST_ZEROES : MAX_INLINE_ZEROES)) {
		for (uint32_t at = 0; at < size; at += WORD)
			asm_store_value(a, R_FRAME, offset + at, WORD, 0);
		return;
	}
	/* A read that fails fills its destination with zeroes. */
	asm_offset(a, R1, R_FRAME, offset);
	asm_set(a, R2, size);
	asm_set(a, R3, 0);
	asm_call(a, BPF_FUNC_probe_read_kernel);
	e->cost += D_COST_OF_COPY(size);
}

/* What follows these two is of no use here, and on arm64 cannot be loaded as words. */
void d_emit_registers(struct d_emitter *e, uint32_t offset, int from)
{
	for (uint32_t at = 0; at <= MAX(FT_SP, FT_FLAGS) * WORD; at += WORD) {
		asm_load(&e->assembler, R1, from, at, WORD);
		asm_store(&e->assembler, R_FRAME, offset + at, WORD, R1);
	}
}

void d_emit_copy(struct d_emitter *e, uint32_t source, uint32_t size, bool is_string)
{
	struct d_assembler *a = &e->assembler;

	asm_set(a, R2, size);
	asm_load(a, R3, R_FRAME, source, WORD);
	asm_call(a, is_string ? BPF_FUNC_probe_read_kernel_str : BPF_FUNC_probe_read_kernel);
	e->cost += is_string ? D_COST_OF_SCAN(size) : D_COST_OF_COPY(size);
	asm_load(a, R1, R_FRAME, source, WORD);
	d_emit_require(e, R0, BPF_JSGE, 0, D_FAULT_ADDRESS, R1);
}

/* Sets R1 to how far R0 is from the start of a region, and goes on if `size` bytes fit there. */
static void locate(struct d_emitter *e, int base, uint32_t start, uint32_t capacity, uint32_t size,
		   d_label elsewhere)
{
	struct d_assembler *a = &e->assembler;

	if (capacity < size)
		asm_goto(a, elsewhere);
	d_emit_address(e, R2, base, start);
	asm_move(a, R1, R0);
	asm_apply_register(a, R1, BPF_SUB, R2);
	asm_if(a, R1, BPF_JGT, (int32_t)(capacity - size), elsewhere);
}

void d_emit_scratch_check(struct d_emitter *e, uint32_t size)
{
	struct d_assembler *a = &e->assembler;
	d_label fine = asm_label(a);

	if (!e->compiler->uses_scratch)
		return;
	locate(e, R_FRAME, e->scratch - SCRATCH_GUARD, e->record - e->scratch + SCRATCH_GUARD, 1,
	       fine);
	d_emit_require(e, R1, BPF_JGE, SCRATCH_GUARD, D_FAULT_ADDRESS, R0);
	asm_apply(a, R1, BPF_ADD, (int32_t)size - SCRATCH_GUARD);
	asm_load(a, R2, R_FRAME, IN_FRAME(scratch_used), WORD);
	asm_if_register(a, R1, BPF_JLE, R2, fine);
	d_emit_fault(e, D_FAULT_ADDRESS, R0);
	asm_bind(a, fine);
}

void d_emit_writable(struct d_emitter *e, uint32_t size)
{
	const struct d_compiler *c = e->compiler;
	const struct {
		int base;
		uint32_t start, capacity;
	} regions[] = {
		{ R_FRAME, e->scratch, d_scratch_size(e) },
		{ R_GLOBALS, e->variables, c->globals_size },
		{ R_FRAME, e->locals, c->locals_size },
	};
	struct d_assembler *a = &e->assembler;
	d_label found = asm_label(a);

	d_emit_scratch_check(e, size);
	array_for_each(region, regions) {
		d_label next = asm_label(a);

		locate(e, region->base, region->start, region->capacity, size, next);
		asm_move(a, R2, R1);
		asm_offset(a, R1, region->base, region->start);
		asm_apply_register(a, R1, BPF_ADD, R2);
		asm_goto(a, found);
		asm_bind(a, next);
	}
	d_emit_fault(e, D_FAULT_ADDRESS, R0);
	asm_bind(a, found);
}

/* Whether it is all of the current task's name, which can be written straight to its place. */
static bool is_comm(const struct d_value *value)
{
	const struct d_node *node = value->node;

	while (node->kind == D_NODE_CAST && node->type->kind != D_INTEGER)
		node = node->left;
	return node->kind == D_NODE_CALL && node->function->emit == d_emit_comm &&
	       value->type->size >= FT_COMM_SIZE &&
	       (value->type->kind == D_STRING || value->size == FT_COMM_SIZE);
}

static void emit_bytes(struct d_emitter *e, const struct d_value *value, uint32_t offset,
		       bool as_key)
{
	const struct d_type *type = value->type;
	uint32_t source;

	if (is_comm(value)) {
		if (as_key)
			d_emit_zero(e, offset, value->size);
		d_emit_comm_at(e, offset);
		return;
	}
	source = d_emit_to_temporary(e, value->node);
	if (type->kind != D_STRING && value->node->kind == D_NODE_DEREFERENCE && type->size)
		d_emit_scratch_check(e, 1);
	if (as_key)
		d_emit_zero(e, offset, value->size);
	asm_offset(&e->assembler, R1, R_FRAME, offset);
	d_emit_copy(e, source, MIN(type->size + (type->kind == D_STRING), value->size),
		    type->kind == D_STRING);
}

static void emit_value(struct d_emitter *e, const struct d_value *value, uint32_t offset,
		       bool as_key)
{
	const struct d_node *node = value->node;
	enum d_type_kind kind = value->type->kind;

	if (kind == D_STACK) {
		d_emit_stack(e, offset, value->size, false);
	} else if (kind == D_SYMBOL || kind == D_USER_SYMBOL) {
		for (uint32_t i = 0; i < value->size / WORD; i++) {
			d_emit(e, node->arguments[i]);
			asm_store(&e->assembler, R_FRAME, offset + i * WORD, WORD, R0);
		}
	} else if (d_is_by_reference(value->type)) {
		emit_bytes(e, value, offset, as_key);
	} else if (kind != D_USER_STACK) {
		d_emit(e, node);
		asm_store(&e->assembler, R_FRAME, offset, value->size, R0);
	}
}

void d_emit_values(struct d_emitter *e, const struct d_values *values, uint32_t start, bool as_key)
{
	uint32_t temporaries = e->next_temporary;

	for (uint32_t i = 0; i < values->count; i++) {
		emit_value(e, &values->items[i], start + values->items[i].offset, as_key);
		e->next_temporary = temporaries;
	}
}

void d_emit_map_and_key(struct d_emitter *e, uint32_t map, uint32_t key)
{
	e->cost += D_COST_OF_MAP_CALL + D_COST_OF_SCAN(e->script->maps.items[map].key_size);
	asm_map(&e->assembler, R1, map, false);
	asm_offset(&e->assembler, R2, R_FRAME, key);
}

void d_emit_lookup(struct d_emitter *e, uint32_t map, uint32_t key)
{
	d_emit_map_and_key(e, map, key);
	asm_call(&e->assembler, BPF_FUNC_map_lookup_elem);
}

void d_emit_lookup_or_add(struct d_emitter *e, uint32_t map, uint32_t key, d_label full)
{
	bool aggregates = e->script->maps.items[map].kind == D_MAP_AGGREGATIONS;
	struct d_assembler *a = &e->assembler;
	d_label found = asm_label(a);

	d_emit_lookup(e, map, key);
	asm_if(a, R0, BPF_JNE, 0, found);
	d_emit_map_and_key(e, map, key);
	e->cost += D_COST_OF_COPY(e->script->maps.items[map].value_size);
	asm_offset(a, R3, R_GLOBALS, e->zeroes);
	asm_set(a, R4, BPF_NOEXIST);
	asm_call(a, BPF_FUNC_map_update_elem);
	if (aggregates) {
		asm_set(a, R1, 1);
		asm_atomic(a, R_GLOBALS, IN_GLOBALS(new_aggregation_keys), WORD, BPF_ADD, R1);
	}
	d_emit_lookup(e, map, key);
	asm_if(a, R0, BPF_JNE, 0, found);
	d_emit_drop(e, aggregates ? D_DROP_AGGREGATION : D_DROP_VARIABLE);
	asm_goto(a, full);
	asm_bind(a, found);
}
