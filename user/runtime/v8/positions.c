/* From a place in bytecode, baseline code or TurboFan's code, to positions in scripts. */
#include "runtime/v8/objects.h"

#define FUNCTION_ENTRY (-1) /* as an offset in bytecode */
#define PREFIXES 4 /* the first bytecodes, which double and quadruple the next's operands */
#define INLINING_SIZE 16

/* A packed position has a flag, then a position and an inlining, each counted from 1. */
static int64_t position_of(uint64_t packed)
{
	return packed & 1 ? V8_NO_POSITION : (int64_t)(packed >> 1 & ((1 << 30) - 1)) - 1;
}

static int64_t inlining_of(uint64_t packed)
{
	return (int64_t)(packed >> 31 & UINT16_MAX) - 1;
}

/* The packed position of the last entry at or before an offset, or 0. Entries are differences. */
static uint64_t find_position(const struct heap *heap, uint64_t array, int64_t offset)
{
	uint64_t packed = 0;
	int64_t at = FUNCTION_ENTRY;
	struct table table;

	table_init(&table, heap, array);
	while (!table.failed && table.at < table.end) {
		uint64_t change;

		at += (uint32_t)table_varint(&table) >> 1;
		if (at > offset)
			break;
		change = table_varint(&table);
		packed += change >> 1 ^ -(change & 1);
	}
	return table.failed ? 0 : packed;
}

int64_t v8_bytecode_position(const struct heap *heap, uint64_t bytecode, int64_t offset)
{
	if (v8_type(heap, bytecode) != heap->v8->bytecode_type || offset < FUNCTION_ENTRY ||
	    offset >= v8_smi(v8_word(heap, bytecode + V8_ARRAY_LENGTH)))
		return V8_NO_POSITION;
	return position_of(find_position(
		heap, v8_word(heap, bytecode + heap->v8->at.bytecode_positions), offset));
}

static void skip_bytecode(struct table *bytecodes, const struct v8_release *release, size_t kinds)
{
	uint64_t opcode = table_uint(bytecodes, 1), widening = 0;

	if (opcode < PREFIXES) {
		widening = opcode % 2 ? 3 : 1;
		opcode = table_uint(bytecodes, 1);
	}
	if (opcode < kinds)
		bytecodes->at += release->sizes[opcode] - '0' - 1 +
				 widening * (release->widened[opcode] - '0');
	else
		bytecodes->failed = true;
}

/* Its table has the size of the prologue, and then that of the code for each bytecode. */
int64_t v8_baseline_position(const struct heap *heap, const struct code *code)
{
	const struct v8_release *release = &heap->v8->at;
	const size_t kinds = strlen(release->sizes);
	int64_t offset = FUNCTION_ENTRY;
	struct table sizes, bytecodes;
	uint64_t first;

	table_init(&sizes, heap, v8_word(heap, code->object + release->code_positions));
	table_init(&bytecodes, heap, code->data);
	first = bytecodes.at;
	for (uint64_t end = table_varint(&sizes); end <= code->offset - code->returns;
	     end += table_varint(&sizes)) {
		offset = (int64_t)(bytecodes.at - first);
		skip_bytecode(&bytecodes, release, kinds);
		if (sizes.failed || bytecodes.failed)
			break;
	}
	return sizes.failed || bytecodes.failed ? V8_NO_POSITION
						: v8_bytecode_position(heap, code->data, offset);
}

/* A frame that is to be deoptimised returns to an exit after the code. -1 if that is not known. */
static int64_t real_offset(const struct heap *heap, const struct code *code)
{
	const struct v8 *v8 = heap->v8;
	uint64_t exits = v8_item(heap, code->data, V8_DATA_EXITS_OFFSET(v8)) >> 32;
	int64_t index = (int64_t)((code->offset - exits) / DEOPTIMIZATION_EXIT_SIZE);

	if (code->offset < exits)
		return (int64_t)code->offset - code->returns;
	if (!code->returns)
		return -1;
	index = V8_DATA_FIRST_EXIT(v8) + index * V8_EXIT_ITEMS + V8_EXIT_PC;
	return v8_smi(v8_item(heap, code->data, index)) - 1LL;
}

/* An inlining has the packed position of its call, and the index of its function's literal. */
bool v8_turbofan_sites(const struct heap *heap, const struct code *code, uint64_t shared,
		       site_vec *sites)
{
	const struct v8 *v8 = heap->v8;
	uint64_t literals = v8_item(heap, code->data, v8->at.data_literals);
	int64_t offset = real_offset(heap, code);
	uint64_t packed =
		find_position(heap, v8_word(heap, code->object + v8->at.code_positions), offset);
	struct table inlinings;

	if (offset < 0 || !packed)
		return false;
	while (inlining_of(packed) >= 0) {
		int64_t inlining = inlining_of(packed), position = position_of(packed);
		int32_t literal;

		table_init(&inlinings, heap, v8_item(heap, code->data, V8_DATA_INLININGS(v8)));
		inlinings.at += inlining * INLINING_SIZE;
		packed = table_uint(&inlinings, sizeof(packed));
		literal = (int32_t)table_uint(&inlinings, sizeof(literal));
		/* A caller comes before what was inlined in it. */
		if (inlinings.failed || inlining_of(packed) >= inlining)
			return false;
		vec_push(sites,
			 { literal < 0 ? shared : v8_item(heap, literals, literal) & ~V8_WEAK,
			   position });
	}
	vec_push(sites, { shared, position_of(packed) });
	return true;
}
