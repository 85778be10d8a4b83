/*
 * A call to a hash map costs more than all the rest of a short clause. So sites, aggregations and
 * thread-local variables each have a table of slots among the globals, which a program indexes by
 * itself. A thing has one slot that it can be in, and only if it is not there is its map asked.
 */
#include "dlang/emit/emit.h"

#define IN_SLOT(member) offsetof(struct d_aggregation_slot, member)
#define CACHE_LINE 64
#define GOLDEN_RATIO ((int64_t)0x9e3779b97f4a7c15ULL) /* times 2^64; it spreads a run evenly */

#define SITE_SLOTS 3072 /* the providers' fixed sites, and a thousand more */
#define THREAD_SLOTS 1024
#define KEY_SLOTS 256
#define MAX_SLOTS_SIZE (128 << 10)	 /* of all aggregations on a CPU, or of all threads */
#define MAX_AGGREGATIONS_SIZE (16 << 20) /* on all CPUs */
#define MAX_THREAD_USES 512 /* a slot makes every use longer, and a program's length is limited */
#define MAX_SITES_SIZE (2 << 20)
#define MAX_KEY_SIZE 32 /* of one key in a slot */

/* Laying out. */

/* Slots are in addition to a map, so they stay small beside a size that the user has given it. */
static uint32_t room_beside(int64_t option)
{
	return option < 0 ? MAX_SLOTS_SIZE : MIN(option / 8, MAX_SLOTS_SIZE);
}

static uint32_t reserve(uint32_t *globals_size, uint32_t size)
{
	uint32_t offset = d_align(*globals_size, CACHE_LINE);

	*globals_size = offset + size;
	return offset;
}

/* A slot has only the start of a string. False if it cannot have the keys at all. */
static bool choose_words(struct d_aggregation *aggregation)
{
	uint32_t *count = &aggregation->word_count;

	if (d_is_histogram(aggregation->function))
		aggregation->words[(*count)++] = offsetof(struct d_aggregation_key, bucket);
	for (uint32_t i = 0; i < aggregation->keys.count; i++) {
		const struct d_value *key = &aggregation->keys.items[i];

		if (key->size > MAX_KEY_SIZE && key->type->kind != D_STRING)
			return false;
		for (uint32_t at = 0; at < MIN(key->size, MAX_KEY_SIZE); at += WORD) {
			if (*count == ARRAY_SIZE(aggregation->words))
				return false;
			aggregation->words[(*count)++] = key->offset + at;
		}
	}
	return true;
}

static void lay_out_aggregations(struct d_script *script, uint32_t *globals_size)
{
	uint32_t room = MIN(room_beside(script->options.aggsize),
			    MAX_AGGREGATIONS_SIZE / script->environment.cpus);

	vec_for_each(each, &script->aggregations) {
		struct d_aggregation *aggregation = *each;
		struct d_slots slots;

		if (aggregation->in_user_space || !choose_words(aggregation))
			continue;
		slots.count = aggregation->word_count ? KEY_SLOTS : 1;
		slots.size = d_align(IN_SLOT(words) + aggregation->word_count * WORD, CACHE_LINE);
		if (slots.count * slots.size > room)
			continue;
		room -= slots.count * slots.size;
		slots.offset =
			reserve(globals_size, script->environment.cpus * slots.count * slots.size);
		aggregation->slots = slots;
	}
}

static void lay_out_threads(struct d_emitter *e, uint32_t *globals_size)
{
	struct d_slots slots = { .count = THREAD_SLOTS,
				 .size = d_align(WORD + e->compiler->thread_size, CACHE_LINE) };

	if (!e->compiler->thread_size || e->compiler->thread_uses > MAX_THREAD_USES ||
	    slots.count * slots.size > room_beside(e->script->options.dynvarsize))
		return;
	slots.offset = reserve(globals_size, slots.count * slots.size);
	e->threads = slots;
}

/* After the sites that have slots of their own, each frame has one for a copy of any other. */
static void lay_out_sites(struct d_script *script, uint32_t *globals_size)
{
	struct d_slots *slots = &script->sites;

	slots->size = script->maps.items[D_MAP_SITES].value_size;
	slots->count =
		D_ROLE_ERROR + 1; /* ERROR must not use the copy of the site that it is about */
	vec_for_each(hook, &script->hooks)
		if ((*hook)->role == D_ROLE_PROBE)
			slots->count =
				MAX(slots->count, MIN(SITE_SLOTS, MAX_SITES_SIZE / slots->size));
	slots->offset = reserve(globals_size, (slots->count + script->frame_count) * slots->size);
}

void d_lay_out_slots(struct d_emitter *e)
{
	uint32_t *globals_size = &e->script->maps.items[D_MAP_GLOBALS].value_size;

	lay_out_sites(e->script, globals_size);
	lay_out_aggregations(e->script, globals_size);
	lay_out_threads(e, globals_size);
}

/* Finding a slot. */

/* Turns the index in a register into a pointer. */
static void point_to_slot(struct d_assembler *a, int reg, const struct d_slots *slots)
{
	asm_apply(a, reg, BPF_MUL, (int32_t)slots->size);
	asm_apply(a, reg, BPF_ADD, (int32_t)slots->offset);
	asm_apply_register(a, reg, BPF_ADD, R_GLOBALS);
}

/* Sets R3 to an index, from the words at those places in the frame. */
static void hash_words(struct d_assembler *a, uint32_t start, const uint32_t *words, uint32_t count,
		       const struct d_slots *slots)
{
	asm_set(a, R3, 0);
	if (!count)
		return;
	asm_set(a, R2, GOLDEN_RATIO);
	for (uint32_t i = 0; i < count; i++) {
		asm_load(a, R1, R_FRAME, start + words[i], WORD);
		asm_apply_register(a, R3, BPF_XOR, R1);
		asm_apply_register(a, R3, BPF_MUL, R2);
	}
	asm_apply(a, R3, BPF_RSH, 64 - __builtin_ctz(slots->count));
}

/* Copies a site from the map to the frame's own slot, and puts that slot's index in its place. */
static void copy_site(struct d_emitter *e, uint32_t number, d_label none)
{
	const struct d_slots *slots = &e->script->sites;
	struct d_assembler *a = &e->assembler;

	d_emit_lookup(e, D_MAP_SITES, number);
	asm_if(a, R0, BPF_JEQ, 0, none);
	asm_load(a, R1, R_FRAME, IN_FRAME(index), WORD);
	asm_if(a, R1, BPF_JGE, (int32_t)e->script->frame_count, none);
	asm_apply(a, R1, BPF_ADD, (int32_t)slots->count);
	asm_store(a, R_FRAME, number, WORD, R1);
	point_to_slot(a, R1, slots);
	asm_set(a, R2, slots->size);
	asm_move(a, R3, R0);
	asm_call(a, BPF_FUNC_probe_read_kernel);
}

/* R_SITE is the same kind of pointer either way, so that the clauses are verified only once. */
void d_emit_find_site(struct d_emitter *e, d_label none)
{
	const struct d_node *site = e->hook->checked_site;
	const struct d_slots *slots = &e->script->sites;
	uint32_t number = d_emit_to_temporary(e, site);
	struct d_assembler *a = &e->assembler;
	d_label in_slot = asm_label(a);

	if (site->kind != D_NODE_CONSTANT || site->value >= slots->count) {
		asm_if(a, R0, BPF_JLT, (int32_t)slots->count, in_slot);
		copy_site(e, number, none);
		asm_bind(a, in_slot);
	}
	asm_load(a, R_SITE, R_FRAME, number, WORD);
	asm_if(a, R_SITE, BPF_JGE, (int32_t)(slots->count + e->script->frame_count), none);
	point_to_slot(a, R_SITE, slots);
	asm_load(a, R0, R_SITE, offsetof(struct d_site, id), sizeof(uint32_t));
	asm_if(a, R0, BPF_JEQ, 0, none);
}

/* A CPU's slots go with its first frame, so only one firing at a time can take one. */
static void point_to_aggregation_slot(struct d_emitter *e, const struct d_aggregation *aggregation,
				      uint32_t key, d_label elsewhere)
{
	struct d_assembler *a = &e->assembler;

	asm_load(a, R0, R_FRAME, IN_FRAME(passed_over), WORD);
	for (uint32_t i = 0; i < aggregation->keys.count; i++) {
		const struct d_value *string = &aggregation->keys.items[i];

		if (string->size <= MAX_KEY_SIZE)
			continue;
		asm_load(a, R1, R_FRAME, key + string->offset + MAX_KEY_SIZE - 1, 1);
		asm_apply_register(a, R0, BPF_OR, R1);
	}
	asm_if(a, R0, BPF_JNE, 0, elsewhere);
	hash_words(a, key, aggregation->words, aggregation->word_count, &aggregation->slots);
	asm_load(a, R0, R_FRAME, IN_FRAME(cpu), WORD);
	asm_if(a, R0, BPF_JGE, (int32_t)e->script->environment.cpus, elsewhere);
	asm_apply(a, R0, BPF_MUL, (int32_t)aggregation->slots.count);
	asm_apply_register(a, R3, BPF_ADD, R0);
	point_to_slot(a, R3, &aggregation->slots);
}

void d_emit_aggregation_slot(struct d_emitter *e, const struct d_aggregation *aggregation,
			     uint32_t key, d_label found)
{
	struct d_assembler *a = &e->assembler;
	d_label is_free = asm_label(a), is_ours = asm_label(a), elsewhere = asm_label(a);

	point_to_aggregation_slot(e, aggregation, key, elsewhere);
	asm_load(a, R4, R_FRAME, key + offsetof(struct d_aggregation_key, epoch), sizeof(uint32_t));
	asm_apply(a, R4, BPF_ADD, 1);
	asm_load(a, R0, R3, IN_SLOT(tag), WORD);
	asm_if(a, R0, BPF_JEQ, 0, is_free);
	asm_apply_register(a, R0, BPF_XOR, R4);
	for (uint32_t i = 0; i < aggregation->word_count; i++) {
		asm_load(a, R1, R_FRAME, key + aggregation->words[i], WORD);
		asm_load(a, R2, R3, IN_SLOT(words) + i * WORD, WORD);
		asm_apply_register(a, R1, BPF_XOR, R2);
		asm_apply_register(a, R0, BPF_OR, R1);
	}
	asm_if(a, R0, BPF_JEQ, 0, is_ours);
	asm_goto(a, elsewhere);
	asm_bind(a, is_free);
	for (uint32_t i = 0; i < aggregation->word_count; i++) {
		asm_load(a, R1, R_FRAME, key + aggregation->words[i], WORD);
		asm_store(a, R3, IN_SLOT(words) + i * WORD, WORD, R1);
	}
	asm_atomic(a, R3, IN_SLOT(tag), WORD, BPF_XCHG, R4);
	asm_bind(a, is_ours);
	asm_offset(a, R0, R3, IN_SLOT(value));
	asm_goto(a, found);
	asm_bind(a, elsewhere);
}

/*
 * A slot begins with its thread's key. The first thread to use it has it for good, so a variable is
 * always in the same place, and no firing can be left writing to a slot that has changed hands.
 */
void d_emit_thread_slot(struct d_emitter *e, uint32_t thread, uint32_t offset, d_label elsewhere)
{
	struct d_assembler *a = &e->assembler;
	d_label is_taken = asm_label(a);

	hash_words(a, thread, (const uint32_t[]){ 0 }, 1, &e->threads);
	point_to_slot(a, R3, &e->threads);
	asm_load(a, R0, R3, 0, WORD);
	asm_if(a, R0, BPF_JNE, 0, is_taken);
	asm_atomic(a, R3, 0, WORD, BPF_CMPXCHG, R1);
	asm_load(a, R0, R3, 0, WORD);
	asm_bind(a, is_taken);
	asm_if_register(a, R0, BPF_JNE, R1, elsewhere);
	asm_offset(a, R0, R3, offset);
}
