/*
 * Maglev's code has no table of positions. But a call is a safepoint, which has an exit, whose
 * translation tells the deoptimiser what interpreted frames to make: those are the functions.
 */
#include "runtime/v8/objects.h"

#define MAX_SAFEPOINTS (V8_MAX_TABLE / 4)
#define MAX_OPERANDS 8
#define MAX_OPERATIONS 65536
#define INTERPRETED_FRAMES 2 /* the first opcodes */
#define FUNCTION_FRAMES 4    /* those, and the built-in functions' */

struct operation {
	uint64_t opcode, operands[MAX_OPERANDS];
};

/* One may say to repeat some operations of an earlier one, its basis, at the same index. */
struct translation {
	const char *operand_counts;
	size_t opcodes; /* the last is the one that repeats, and those past it have a count too */
	struct table own, basis;
	uint64_t repeats, skipped;
};

/* The index of the exit for a return address, or -1. */
static int64_t find_exit(const struct heap *heap, const struct code *code)
{
	const struct v8_release *release = &heap->v8->at;
	uint64_t header = code->start + code->size;
	uint64_t count = v8_number(heap, header + release->safepoint_length, sizeof(uint32_t));
	uint64_t format = v8_number(heap, header + release->safepoint_length + sizeof(uint32_t),
				    sizeof(uint32_t));
	size_t registers_size = format >> 1 & 7, pc_size = format >> 4 & 7;
	size_t exit_size = format >> 7 & 7;
	struct table table = { .heap = heap, .at = header + release->first_safepoint };

	table.end = table.at + V8_MAX_TABLE;
	for (count = format & 1 ? MIN(count, MAX_SAFEPOINTS) : 0; count && !table.failed; count--) {
		uint64_t pc = table_uint(&table, pc_size), exit = table_uint(&table, exit_size);
		/* Where the frame returns to once it is to be deoptimised. */
		uint64_t trampoline = table_uint(&table, pc_size) - 1;

		if (!table.failed && (pc == code->offset || trampoline == code->offset))
			return (int64_t)exit - 1;
		table.at += 1 + registers_size;
	}
	return -1;
}

static void read_operation(const struct translation *translation, struct table *table,
			   struct operation *operation)
{
	*operation = (struct operation){ .opcode = table_uint(table, 1) };
	if (operation->opcode >= translation->opcodes) {
		operation->operands[0] = operation->opcode - translation->opcodes;
		operation->opcode = translation->opcodes - 1;
		return;
	}
	for (int i = 0; i < translation->operand_counts[operation->opcode] - '0'; i++)
		operation->operands[i] = table_varint(table);
}

static bool next_operation(struct translation *translation, struct operation *operation)
{
	if (!translation->repeats) {
		read_operation(translation, &translation->own, operation);
		if (operation->opcode != translation->opcodes - 1) {
			translation->skipped++;
			return !translation->own.failed;
		}
		translation->repeats = operation->operands[0];
	}
	for (; translation->skipped; translation->skipped--)
		read_operation(translation, &translation->basis, operation);
	read_operation(translation, &translation->basis, operation);
	return translation->repeats-- && !translation->basis.failed;
}

/* The lowest bit is the sign. */
static int64_t signed_operand(uint64_t operand)
{
	return operand & 1 ? -(int64_t)(operand >> 1) : (int64_t)(operand >> 1);
}

static struct site site_of(const struct heap *heap, const struct code *code,
			   const struct operation *frame)
{
	const struct v8 *v8 = heap->v8;
	uint64_t literals = v8_item(heap, code->data, v8->at.data_literals);
	uint64_t shared = v8_item(heap, literals, signed_operand(frame->operands[1])) & ~V8_WEAK;
	uint64_t bytecode = v8_word(heap, shared + V8_SHARED_DATA);

	if (v8_type(heap, bytecode) == v8->code_type)
		bytecode = v8_word(heap, bytecode + v8->at.code_data);
	return (struct site){ shared, v8_bytecode_position(heap, bytecode,
							   signed_operand(frame->operands[0])) };
}

bool v8_maglev_sites(const struct heap *heap, const struct code *code, site_vec *sites)
{
	const struct v8 *v8 = heap->v8;
	int64_t exit = code->returns && v8->at.operands ? find_exit(heap, code) : -1, left;
	struct translation translation = { .operand_counts = v8->at.operands };
	struct operation operation;

	if (exit < 0)
		return false;
	translation.opcodes = strlen(v8->at.operands);
	table_init(&translation.own, heap, v8_item(heap, code->data, V8_DATA_TRANSLATIONS));
	translation.own.at +=
		v8_item(heap, code->data,
			V8_DATA_FIRST_EXIT(v8) + exit * V8_EXIT_ITEMS + V8_EXIT_TRANSLATION) >>
		32;
	translation.basis = translation.own;
	/* The first has how far back its basis is, and how many frames and functions there are. */
	if (!next_operation(&translation, &operation))
		return false;
	translation.basis.at -= operation.operands[0];
	left = signed_operand(operation.operands[2]);
	for (int i = 0; left > 0 && i < MAX_OPERATIONS && next_operation(&translation, &operation);
	     i++) {
		left -= operation.opcode < FUNCTION_FRAMES;
		if (operation.opcode >= INTERPRETED_FRAMES)
			continue;
		if (sites->count == V8_MAX_INLINED)
			return false;
		/* The outermost is first. */
		vec_push(sites, {});
		memmove(sites->items + 1, sites->items, (sites->count - 1) * sizeof(struct site));
		sites->items[0] = site_of(heap, code, &operation);
	}
	return !left && sites->count;
}
