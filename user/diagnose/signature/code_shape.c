/*
 * In a stripped file, a frame has only its offset, which any rebuild changes. The instructions
 * around it change only with that part of the source, once all that depends on the layout is left
 * out: addresses, registers, offsets in the stack, and constant arguments such as __LINE__.
 */
#include <ctype.h>

#include "diagnose/function_code.h"
#include "diagnose/signature/parts.h"

#define INSTRUCTIONS_BEFORE 12
#define INSTRUCTIONS_AFTER 4
#define MAX_TEXT 64
#define MIN_TEXT 4
#define SMALLEST_ADDRESS 0x10000
#define ADDRESS_PAGE 4096

/* An error message or a format says more of a place than any instruction does. */
static uint64_t add_constant_text(uint64_t hash, const struct address_space *space,
				  uint64_t address)
{
	char text[MAX_TEXT + 1] = {};
	size_t length = 0;

	if (layout_has_instructions(space->layout, address))
		return hash;
	layout_read(space->layout, address, text, MAX_TEXT);
	while (isprint((unsigned char)text[length]) || isspace((unsigned char)text[length]))
		length++;
	/* What has no end may run on into other strings, and a path names the build's folder. */
	return length >= MIN_TEXT && length < MAX_TEXT && !text[length] && !strchr(text, '/')
		       ? signature_add(hash, text)
		       : hash;
}

static bool is_stack_register(enum reg reg)
{
	return reg == REGISTER_SP || reg == REGISTER_FP;
}

/* Some CPUs make an address in two steps, its page and then the rest. This is the page, or 0. */
static uint64_t page_made_by(const struct instruction *instruction)
{
	return instruction->kind == INSTRUCTION_COPY && instruction->source == REGISTER_NONE &&
			       instruction->addend >= SMALLEST_ADDRESS &&
			       !(instruction->addend % ADDRESS_PAGE)
		       ? instruction->addend
		       : 0;
}

static uint64_t page_in(const struct function_code *code, const struct instruction *use,
			enum reg reg)
{
	while (reg != REGISTER_NONE && use-- > code->instructions.items)
		if (use->written & REGISTER_BIT(reg))
			return page_made_by(use);
	return 0;
}

static uint64_t add_operands(uint64_t hash, const struct address_space *space,
			     const struct function_code *code,
			     const struct instruction *instruction)
{
	uint64_t page = page_in(code, instruction, instruction->source);

	for (size_t i = 0; i < instruction->access_count; i++) {
		const struct memory_access *access = &instruction->accesses[i];

		hash = hash_bytes(hash_bytes(hash, KEY(access->size)), KEY(access->writes));
		if (!is_stack_register(access->base) && access->displacement < SMALLEST_ADDRESS &&
		    !access->thread_local && !page_in(code, instruction, access->base))
			hash = hash_bytes(hash, KEY(access->displacement));
	}
	if (instruction->kind != INSTRUCTION_COPY || is_stack_register(instruction->source) ||
	    page_made_by(instruction))
		return hash;
	if (page)
		return add_constant_text(hash, space, page + instruction->addend);
	if (instruction->addend >= SMALLEST_ADDRESS)
		return add_constant_text(hash, space, instruction->addend);
	return instruction->source == REGISTER_NONE ? hash
						    : hash_bytes(hash, KEY(instruction->addend));
}

/* False for the padding that aligns code. */
static bool add_instruction(uint64_t *hash, const struct address_space *space,
			    const struct function_code *code, const struct instruction *instruction)
{
	char text[INSTRUCTION_TEXT_SIZE];
	uint8_t bytes[MAX_INSTRUCTION_SIZE];

	if (!space->arch->format(bytes,
				 space_read(space, instruction->address, bytes, sizeof(bytes)),
				 instruction->address, text) ||
	    strstr(text, "nop"))
		return false;
	*hash = add_operands(hash_bytes(*hash, text, strcspn(text, " ")), space, code, instruction);
	return true;
}

static bool ends_block(const struct instruction *instruction)
{
	return instruction->kind == INSTRUCTION_RETURN || instruction->kind == INSTRUCTION_JUMP ||
	       instruction->kind == INSTRUCTION_TRAP || instruction->kind == INSTRUCTION_CALL;
}

uint64_t code_shape(const struct address_space *space, uint64_t address)
{
	AUTO_FUNCTION_CODE code = {};
	const struct instruction *at, *end;
	uint64_t hash = HASH_SEED;
	int count = 0;

	function_code_read_by_unwind_table(space, address, &code);
	at = function_code_at(&code, address);
	if (!at)
		return 0;
	for (size_t i = at - code.instructions.items + 1; i-- && count <= INSTRUCTIONS_BEFORE;)
		count += add_instruction(&hash, space, &code, &code.instructions.items[i]);
	end = code.instructions.items + code.instructions.count;
	count = 0;
	for (const struct instruction *next = at + 1; next < end && count < INSTRUCTIONS_AFTER;
	     next++) {
		count += add_instruction(&hash, space, &code, next);
		if (ends_block(next))
			break;
	}
	return hash;
}
