#include "diagnose/function_code.h"

#define MAX_FUNCTION_SIZE (128 << 10)
#define FALLBACK_SIZE 64

static void find_extent(const struct address_space *space, uint64_t address, uint64_t *start,
			uint64_t *end)
{
	const struct code_range *range = layout_find(space->layout, address);
	AUTO_FREE Dwarf_Frame *rules = NULL;
	const struct symbol *symbol;
	Dwarf_Addr first;

	*start = address;
	*end = address + FALLBACK_SIZE;
	if (!range || !range->module)
		return;
	symbol = symtab_at(module_symbols(range->module), address - range->bias);
	if (symbol && symbol->size <= MAX_FUNCTION_SIZE) {
		*start = symbol->address + range->bias;
		*end = *start + symbol->size;
		return;
	}
	rules = module_unwind_rules(range->module, address - range->bias);
	if (rules && dwarf_frame_info(rules, &first, NULL, NULL) >= 0 &&
	    address - range->bias - first < MAX_FUNCTION_SIZE)
		*start = first + range->bias;
}

static void decode_extent(const struct address_space *space, uint64_t start, uint64_t end,
			  struct function_code *code)
{
	AUTO_FREE uint8_t *bytes = must_calloc(end - start, 1);
	size_t size = space_read(space, start, bytes, end - start);
	struct instruction instruction;

	for (size_t at = 0;
	     at < size && space->arch->decode(bytes + at, size - at, start + at, &instruction);
	     at += instruction.size)
		vec_push(&code->instructions, instruction);
}

void function_code_read(const struct address_space *space, uint64_t address,
			struct function_code *code)
{
	uint64_t start, end;

	find_extent(space, address, &start, &end);
	decode_extent(space, start, end, code);
}

void function_code_read_by_unwind_table(const struct address_space *space, uint64_t address,
					struct function_code *code)
{
	const struct code_range *range = layout_find(space->layout, address);
	uint64_t at = range ? address - range->bias : 0, start, end = at + 1;

	if (!range || !range->module)
		return;
	start = module_function_start(range->module, at);
	while (end < at + FALLBACK_SIZE && module_function_start(range->module, end) == start)
		end++;
	/* Where the table has no entry, each address is its own start. */
	if (end - start > 1 && end - start < MAX_FUNCTION_SIZE)
		decode_extent(space, start + range->bias, end + range->bias, code);
}

void function_code_deinit(struct function_code *code)
{
	vec_free(&code->instructions);
}

const struct instruction *function_code_at(const struct function_code *code, uint64_t address)
{
	size_t rank = vec_rank(&code->instructions, address, address);
	const struct instruction *found = rank ? &code->instructions.items[rank - 1] : NULL;

	return found && address - found->address < found->size ? found : NULL;
}

const struct instruction *function_code_previous(const struct function_code *code,
						 const struct instruction *instruction)
{
	const struct instruction *previous = instruction - 1;

	if (instruction == code->instructions.items || previous->kind == INSTRUCTION_JUMP ||
	    previous->kind == INSTRUCTION_RETURN || previous->kind == INSTRUCTION_TRAP)
		return NULL;
	vec_for_each(other, &code->instructions)
		if (other->target == instruction->address)
			return NULL;
	return previous;
}
