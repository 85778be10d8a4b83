#include "unwind/address_space.h"

#include "base/text.h"

#define MAX_STUB_INSTRUCTIONS 6

size_t space_read(const struct address_space *space, uint64_t address, void *buffer, size_t size)
{
	size_t got = layout_read(space->layout, address, buffer, size);
	const uint8_t *bytes;

	if (got)
		return got;
	got = memory_view(space->memory, address, &bytes);
	got = MIN(got, size);
	if (got)
		memcpy(buffer, bytes, got);
	return got;
}

bool space_decode(const struct address_space *space, uint64_t address,
		  struct instruction *instruction)
{
	uint8_t code[MAX_INSTRUCTION_SIZE];

	return space->arch->decode(code, space_read(space, address, code, sizeof(code)), address,
				   instruction);
}

bool space_call_before(const struct address_space *space, uint64_t return_address,
		       struct instruction *call)
{
	uint8_t code[8];

	if (!layout_find(space->layout, return_address - 1))
		return false;
	/* Generated code can have a call right at the start of its mapping. */
	for (size_t size = sizeof(code); size >= 2; size--)
		if (space_read(space, return_address - size, code, size) == size)
			return space->arch->call_before(code, size, return_address, call);
	return false;
}

uint64_t space_return_address(const struct address_space *space, uint64_t value)
{
	const struct layout *layout = space->layout;
	uint64_t high = layout->ranges.count ? vec_last(&layout->ranges)->start : 0;
	uint64_t stripped = value & address_mask(space->arch, high);

	return stripped == value || layout_find(layout, stripped - 1) ? stripped : value;
}

bool space_is_stub(const struct address_space *space, uint64_t address)
{
	struct instruction stub;

	for (int i = 0; i < MAX_STUB_INSTRUCTIONS; i++, address += stub.size) {
		if (!space_decode(space, address, &stub) ||
		    stub.written & ~(space->arch->stub_registers | REGISTER_BIT(REGISTER_NONE)))
			return false;
		if (stub.kind == INSTRUCTION_JUMP)
			return !stub.target;
		if (stub.target || stub.kind == INSTRUCTION_RETURN)
			return false;
	}
	return false;
}

const char *space_text(const struct address_space *space, uint64_t address, size_t limit,
		       struct arena *arena)
{
	char *text = arena_alloc(arena, limit + 1);
	size_t size = space_read(space, address, text, limit), length = strlen(text);

	/* The cut may fall inside a character. */
	for (size_t dropped = 0; size && dropped <= (length == size ? MIN(3, length - 1) : 0);
	     dropped++) {
		if (text_is_printable(text, length - dropped)) {
			text[length - dropped] = '\0';
			return text;
		}
	}
	return NULL;
}
