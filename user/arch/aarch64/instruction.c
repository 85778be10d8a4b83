/*
 * Decodes from the fixed encodings, and formats as objdump does. Only what can fault or change the
 * flow of control is given a text.
 */
#include "arch/aarch64/encoding.h"

void a64_print_register(const struct decoding *d, const char *before, char letter,
			unsigned int number)
{
	if (number == SP_OR_ZERO && (letter == 'x' || letter == 'w'))
		PRINT(d, "%s%czr", before, letter);
	else
		PRINT(d, "%s%c%u", before, letter, number);
}

void a64_print_pointer(const struct decoding *d, const char *before, enum register_field field)
{
	if (number_at(d, field) == SP_OR_ZERO)
		PRINT(d, "%ssp", before);
	else
		a64_print_register(d, before, 'x', number_at(d, field));
}

struct memory_access *a64_add_access(const struct decoding *d, enum reg base, unsigned int size,
				     bool writes)
{
	d->instruction->access_count = 1;
	d->instruction->accesses[0] = (struct memory_access){
		.base = base,
		.index = REGISTER_NONE,
		.writes = writes,
		.size = size,
		.alignment = 1,
	};
	return d->instruction->accesses;
}

void a64_set_copy(const struct decoding *d, enum reg destination, enum reg source, uint64_t addend)
{
	if (destination == REGISTER_NONE)
		return;
	mark_written(d, destination);
	d->instruction->kind = INSTRUCTION_COPY;
	d->instruction->destination = destination;
	d->instruction->source = source;
	d->instruction->source_size = sizeof(uint64_t);
	d->instruction->addend = (int64_t)addend;
}

static const struct forms *group_of(const struct decoding *d)
{
	switch (bits(d, 28, 25)) {
	case 0x8:
	case 0x9:
	case 0x5:
	case 0xd:
		return &a64_arithmetic_forms;
	case 0xa:
	case 0xb:
		return &a64_branch_forms;
	case 0x4:
	case 0x6:
	case 0xc:
	case 0xe:
		return &a64_memory_forms;
	default:
		/* Only udf has all of its upper half clear. */
		return bits(d, 31, 16) ? &a64_vector_forms : &a64_branch_forms;
	}
}

static bool decode(const uint8_t *code, size_t size, uint64_t address, struct decoding *d)
{
	const struct forms *forms;

	if (size < A64_INSTRUCTION_SIZE)
		return false;
	d->word = code[0] | code[1] << 8 | code[2] << 16 | (uint32_t)code[3] << 24;
	*d->instruction = (struct instruction){
		.address = address,
		.size = A64_INSTRUCTION_SIZE,
		.source = REGISTER_NONE,
		.destination = REGISTER_NONE,
		.second = REGISTER_NONE,
	};
	forms = group_of(d);
	for (const struct form *form = forms->items; form < forms->items + forms->count; form++) {
		if ((d->word & form->mask) != form->value || (form->read && !form->read(d)))
			continue;
		if (!d->instruction->extension)
			d->instruction->extension = form->extension ?: A64_BASE_SET;
		return true;
	}
	d->instruction->extension = A64_UNKNOWN_SET;
	return true;
}

bool a64_decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *instruction)
{
	return decode(code, size, address, &(struct decoding){ .instruction = instruction });
}

bool a64_format(const uint8_t *code, size_t size, uint64_t address,
		char text[INSTRUCTION_TEXT_SIZE])
{
	struct instruction instruction;
	struct decoding d = { .instruction = &instruction, .text = text };

	text[0] = '\0';
	if (!decode(code, size, address, &d))
		return false;
	if (!text[0])
		PRINT(&d, ".inst 0x%08x", d.word);
	return true;
}

bool a64_call_before(const uint8_t *code, size_t size, uint64_t return_address,
		     struct instruction *call)
{
	return size >= A64_INSTRUCTION_SIZE && return_address % A64_INSTRUCTION_SIZE == 0 &&
	       a64_decode(code + size - A64_INSTRUCTION_SIZE, A64_INSTRUCTION_SIZE,
			  return_address - A64_INSTRUCTION_SIZE, call) &&
	       call->kind == INSTRUCTION_CALL;
}
