/* Reading and writing variables, their parts, and what pointers point to. */
#include "dlang/emit/emit.h"

enum place_kind {
	IN_REGION,
	IN_MAP,
	AT_ADDRESS,
};

/* A place whose keys, pointers and indexes have been evaluated. */
struct place {
	enum place_kind kind;
	int base;	    /* IN_REGION: the register */
	uint32_t temporary; /* that has the key, or the address */
	uint32_t map;
	uint32_t in_slot; /* IN_MAP: where it is instead, if its thread has a slot; or 0 */
	uint32_t offset;
	uint32_t index;	    /* the temporary of a further offset, or 0 */
	uint32_t max_index; /* the most that it can be */
	bool is_variable;   /* the whole of one */
};

static struct place resolve(struct d_emitter *e, const struct d_node *node);

static struct place resolve_variable(struct d_emitter *e, const struct d_node *node)
{
	const struct d_name *variable = node->variable;
	struct place place = { IN_MAP, .map = variable->map, .is_variable = true };

	if (!d_is_dynamic(variable)) {
		place.kind = IN_REGION;
		place.base = variable->scope == D_GLOBAL ? R_GLOBALS : R_FRAME;
		place.offset =
			variable->offset + (variable->scope == D_GLOBAL ? e->variables : e->locals);
		return place;
	}
	place.in_slot = e->threads.count ? variable->offset : 0;
	place.temporary = d_temporary(e, node->keys.size);
	asm_store_value(&e->assembler, R_FRAME, place.temporary, WORD, (int32_t)variable->id);
	d_emit_values(e, &node->keys, place.temporary, true);
	return place;
}

static void add_index(struct d_emitter *e, const struct d_node *element, struct place *place)
{
	uint32_t count = element->left->type->count, size = element->type->size;
	struct d_assembler *a = &e->assembler;
	uint32_t earlier = place->index;

	if (element->right->kind == D_NODE_CONSTANT) {
		place->offset += element->right->value * size;
		return;
	}
	place->index = earlier ?: d_temporary(e, WORD);
	place->max_index += (count - 1) * size;
	d_emit(e, element->right);
	d_emit_require(e, R0, BPF_JLT, (int32_t)count, D_FAULT_INDEX, R0);
	asm_apply(a, R0, BPF_MUL, (int32_t)size);
	if (earlier) {
		asm_load(a, R1, R_FRAME, earlier, WORD);
		asm_apply_register(a, R0, BPF_ADD, R1);
	}
	asm_store(a, R_FRAME, place->index, WORD, R0);
}

static struct place resolve(struct d_emitter *e, const struct d_node *node)
{
	struct place place;

	if (node->kind == D_NODE_VARIABLE)
		return resolve_variable(e, node);
	if (node->kind != D_NODE_MEMBER && node->kind != D_NODE_ELEMENT)
		return (struct place){
			AT_ADDRESS, .temporary = d_emit_to_temporary(
					    e, node->kind == D_NODE_DEREFERENCE ? node->left : node)
		};
	place = resolve(e, node->left);
	place.is_variable = false;
	if (node->kind == D_NODE_MEMBER)
		place.offset += node->member.offset;
	else
		add_index(e, node, &place);
	return place;
}

/* Moves R1 from the start of the place's variable or address to the place itself. */
static void advance(struct d_emitter *e, const struct place *place)
{
	struct d_assembler *a = &e->assembler;

	asm_offset(a, R1, R1, place->offset);
	if (!place->index)
		return;
	asm_load(a, R2, R_FRAME, place->index, WORD);
	/* Only the verifier needs this: the index was checked before it was put away. */
	asm_if(a, R2, BPF_JGT, (int32_t)place->max_index, e->on_skip);
	asm_apply_register(a, R1, BPF_ADD, R2);
}

/* Sets R1 to a pointer, or AT_ADDRESS to a number. What a map lacks is read as zeroes. */
static void point_to_read(struct d_emitter *e, const struct place *place)
{
	struct d_assembler *a = &e->assembler;
	d_label in_map = asm_label(a), found = asm_label(a);

	if (place->kind == IN_REGION) {
		asm_move(a, R1, place->base);
	} else if (place->kind == AT_ADDRESS) {
		asm_load(a, R1, R_FRAME, place->temporary, WORD);
	} else {
		if (place->in_slot) {
			d_emit_thread_slot(e, place->temporary + WORD, place->in_slot, in_map);
			asm_goto(a, found);
		}
		asm_bind(a, in_map);
		d_emit_lookup(e, place->map, place->temporary);
		asm_if(a, R0, BPF_JNE, 0, found);
		asm_offset(a, R0, R_GLOBALS, e->zeroes);
		asm_bind(a, found);
		asm_move(a, R1, R0);
	}
	advance(e, place);
}

static void load_through_address(struct d_emitter *e, const struct place *place, uint32_t size)
{
	struct d_assembler *a = &e->assembler;
	d_label loaded = asm_label(a), failed = asm_label(a);

	asm_move(a, R0, R1);
	d_emit_scratch_check(e, size);
	asm_move(a, R3, R0);
	asm_offset(a, R1, R_FRAME, IN_FRAME(word));
	asm_set(a, R2, size);
	asm_call(a, BPF_FUNC_probe_read_kernel);
	asm_if(a, R0, BPF_JEQ, 0, loaded);
	/* A member of NULL is reported as NULL. */
	asm_load(a, R1, R_FRAME, place->temporary, WORD);
	asm_if(a, R1, BPF_JEQ, 0, failed);
	advance(e, place);
	asm_bind(a, failed);
	d_emit_fault(e, D_FAULT_ADDRESS, R1);
	asm_bind(a, loaded);
	asm_load(a, R0, R_FRAME, IN_FRAME(word), size);
}

static void load_scalar(struct d_emitter *e, const struct place *place, const struct d_node *node)
{
	const struct d_type *type = node->type;

	if (place->kind == IN_REGION && !place->index) {
		asm_load(&e->assembler, R0, place->base, place->offset, type->size);
	} else {
		point_to_read(e, place);
		if (place->kind == AT_ADDRESS)
			load_through_address(e, place, type->size);
		else
			asm_load(&e->assembler, R0, R1, 0, type->size);
	}
	if (node->member.bit_size) {
		asm_apply(&e->assembler, R0, BPF_RSH, node->member.bit_offset);
		d_emit_extend(e, R0, node->member.bit_size, type->is_signed);
	} else if (type->is_signed && type->kind == D_INTEGER) {
		d_emit_extend(e, R0, 8 * type->size, true);
	}
}

static void load_string_variable(struct d_emitter *e, const struct place *place,
				 const struct d_type *type)
{
	struct d_assembler *a = &e->assembler;
	d_label done = asm_label(a);

	if (place->kind == IN_MAP) {
		d_emit_lookup(e, place->map, place->temporary);
		asm_if(a, R0, BPF_JEQ, 0, done);
		d_emit_address(e, R0, R0, 0);
	} else {
		asm_set(a, R0, 0);
		asm_load(a, R1, place->base, place->offset + d_stored_size(type), WORD);
		asm_if(a, R1, BPF_JNE, 0, done);
		d_emit_address(e, R0, place->base, place->offset);
	}
	asm_bind(a, done);
}

static void load_address(struct d_emitter *e, const struct place *place)
{
	point_to_read(e, place);
	d_emit_address(e, R0, R1, 0);
}

void d_emit_read(struct d_emitter *e, const struct d_node *node)
{
	struct place place = resolve(e, node);

	e->line = node->position.line;
	if (node->type->kind == D_STRING && place.is_variable)
		load_string_variable(e, &place, node->type);
	else if (d_is_by_reference(node->type))
		load_address(e, &place);
	else
		load_scalar(e, &place, node);
}

void d_emit_address_of(struct d_emitter *e, const struct d_node *node)
{
	struct place place = resolve(e, node->left);

	load_address(e, &place);
}

static void point_to_write(struct d_emitter *e, const struct place *place, uint32_t size,
			   d_label dropped)
{
	if (place->kind == IN_MAP) {
		d_emit_lookup_or_add(e, place->map, place->temporary, dropped);
		asm_move(&e->assembler, R1, R0);
		advance(e, place);
		return;
	}
	point_to_read(e, place);
	if (place->kind == AT_ADDRESS) {
		asm_move(&e->assembler, R0, R1);
		d_emit_writable(e, size);
	}
}

static void store_scalar(struct d_emitter *e, const struct d_node *target, uint32_t value)
{
	const struct d_member *field = &target->member;
	struct d_assembler *a = &e->assembler;

	asm_load(a, R0, R_FRAME, value, WORD);
	if (field->bit_size) {
		asm_load(a, R2, R1, 0, target->type->size);
		asm_apply(a, R0, BPF_LSH, field->bit_offset);
		asm_apply_register(a, R0, BPF_XOR, R2);
		asm_set(a, R3,
			(int64_t)(UINT64_MAX >> (64 - field->bit_size) << field->bit_offset));
		asm_apply_register(a, R0, BPF_AND, R3);
		asm_apply_register(a, R0, BPF_XOR, R2);
	}
	asm_store(a, R1, 0, target->type->size, R0);
}

static void store_dynamic(struct d_emitter *e, const struct place *place, const struct d_type *type,
			  uint32_t value, d_label done)
{
	struct d_assembler *a = &e->assembler;
	d_label in_map = asm_label(a), is_set = asm_label(a);
	uint32_t copy = value;

	if (place->in_slot) {
		d_emit_thread_slot(e, place->temporary + WORD, place->in_slot, in_map);
		asm_load(a, R1, R_FRAME, value, WORD);
		asm_store(a, R0, 0, WORD, R1);
		asm_goto(a, done);
	}
	asm_bind(a, in_map);
	asm_load(a, R0, R_FRAME, value, WORD);
	asm_if(a, R0, BPF_JNE, 0, is_set);
	d_emit_map_and_key(e, place->map, place->temporary);
	asm_call(a, BPF_FUNC_map_delete_elem);
	asm_goto(a, done);
	asm_bind(a, is_set);
	if (d_is_by_reference(type)) {
		copy = d_temporary(e, d_stored_size(type));
		asm_offset(a, R1, R_FRAME, copy);
		d_emit_copy(e, value, type->size + (type->kind == D_STRING),
			    type->kind == D_STRING);
	}
	d_emit_map_and_key(e, place->map, place->temporary);
	e->cost += D_COST_OF_COPY(type->size);
	asm_offset(a, R3, R_FRAME, copy);
	asm_set(a, R4, BPF_ANY);
	asm_call(a, BPF_FUNC_map_update_elem);
	asm_if(a, R0, BPF_JEQ, 0, done);
	d_emit_drop(e, D_DROP_VARIABLE);
}

static void store_string_variable(struct d_emitter *e, const struct place *place,
				  const struct d_type *type, uint32_t value, d_label done)
{
	uint32_t is_null = place->offset + d_stored_size(type);
	struct d_assembler *a = &e->assembler;
	d_label is_set = asm_label(a);

	asm_load(a, R0, R_FRAME, value, WORD);
	asm_if(a, R0, BPF_JNE, 0, is_set);
	asm_store_value(a, place->base, is_null, WORD, true);
	asm_goto(a, done);
	asm_bind(a, is_set);
	asm_offset(a, R1, place->base, place->offset);
	d_emit_copy(e, value, type->size + 1, true);
	asm_store_value(a, place->base, is_null, WORD, false);
}

static void store(struct d_emitter *e, const struct place *place, const struct d_node *target,
		  uint32_t value)
{
	const struct d_type *type = target->type;
	d_label done = asm_label(&e->assembler);

	if (place->is_variable && place->kind == IN_MAP) {
		store_dynamic(e, place, type, value, done);
	} else if (place->is_variable && type->kind == D_STRING) {
		store_string_variable(e, place, type, value, done);
	} else {
		point_to_write(e, place, type->size, done);
		if (d_is_by_reference(type))
			d_emit_copy(e, value, type->size, type->kind == D_STRING);
		else
			store_scalar(e, target, value);
	}
	asm_bind(&e->assembler, done);
}

void d_emit_assign(struct d_emitter *e, const struct d_node *node)
{
	const struct d_node *target = node->left;
	struct place place = resolve(e, target);
	uint32_t outer = e->old_value, value;

	if (node->op) {
		load_scalar(e, &place, target);
		e->old_value = d_temporary(e, WORD);
		asm_store(&e->assembler, R_FRAME, e->old_value, WORD, R0);
	}
	value = d_emit_to_temporary(e, node->right);
	e->line = node->position.line;
	store(e, &place, target, value);
	asm_load(&e->assembler, R0, R_FRAME, node->postfix ? e->old_value : value, WORD);
	if (target->member.bit_size)
		d_emit_extend(e, R0, target->member.bit_size, target->type->is_signed);
	e->old_value = outer;
}
