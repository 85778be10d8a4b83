/*
 * What the parts of the arm64 decoder share. An instruction is one word, whose form some of its
 * bits select. Each form has a function that reads the other bits, and that also writes the
 * instruction's text, so that the two cannot disagree.
 */
#pragma once

#include <stdio.h>
#include <string.h>

#include "arch/aarch64/aarch64.h"

struct decoding {
	uint32_t word;
	struct instruction *instruction;
	char *text; /* NULL unless it is wanted */
};

struct form {
	uint32_t mask, value;
	/* False, with nothing changed, if the other bits make no instruction. May be NULL. */
	bool (*read)(const struct decoding *d);
	const char *extension; /* NULL for the base set */
};

struct forms {
	const struct form *items; /* the first that fits wins */
	size_t count;
};

extern const struct forms a64_branch_forms, a64_memory_forms, a64_arithmetic_forms,
	a64_vector_forms;

/* The lowest bit of each field that names a register. Loads and stores call RD Rt, and RM Rs. */
enum register_field {
	RD = 0,
	RN = 5,
	RT2 = 10,
	RM = 16
};

/* Depending on the instruction, this number is the stack pointer or a constant zero. */
#define SP_OR_ZERO 31

/* Appends to the text. The arguments are evaluated only if that is wanted. */
#define PRINT(d, ...)                                                                     \
	do {                                                                              \
		if ((d)->text)                                                            \
			snprintf((d)->text + strlen((d)->text),                           \
				 INSTRUCTION_TEXT_SIZE - strlen((d)->text), __VA_ARGS__); \
	} while (0)

static inline uint32_t bits(const struct decoding *d, unsigned int high, unsigned int low)
{
	return d->word >> low & ((2U << (high - low)) - 1);
}

static inline bool bit(const struct decoding *d, unsigned int number)
{
	return d->word >> number & 1;
}

static inline int64_t signed_bits(const struct decoding *d, unsigned int high, unsigned int low)
{
	return (int64_t)bits(d, high, low) - ((int64_t)bit(d, high) << (high - low + 1));
}

static inline unsigned int number_at(const struct decoding *d, enum register_field field)
{
	return bits(d, field + 4, field);
}

static inline enum reg register_or_zero(const struct decoding *d, enum register_field field)
{
	unsigned int number = number_at(d, field);

	return number == SP_OR_ZERO ? REGISTER_NONE : A64_X(number);
}

static inline enum reg register_or_sp(const struct decoding *d, enum register_field field)
{
	return number_at(d, field) == SP_OR_ZERO ? REGISTER_SP : register_or_zero(d, field);
}

static inline void mark_written(const struct decoding *d, enum reg reg)
{
	if (reg != REGISTER_NONE)
		d->instruction->written |= REGISTER_BIT(reg);
}

/* The address that is so many instructions from this one. */
static inline uint64_t relative_address(const struct decoding *d, int64_t count)
{
	return d->instruction->address + (uint64_t)count * A64_INSTRUCTION_SIZE;
}

/* Appends `before`, then "x3", "wzr" or "q0" for a letter of 'x', 'w' or 'q'. */
void a64_print_register(const struct decoding *d, const char *before, char letter,
			unsigned int number);
/* The same for a 64-bit register that may be "sp". */
void a64_print_pointer(const struct decoding *d, const char *before, enum register_field field);

/* Gives the instruction its one access, at the address in base. */
struct memory_access *a64_add_access(const struct decoding *d, enum reg base, unsigned int size,
				     bool writes);
void a64_set_copy(const struct decoding *d, enum reg destination, enum reg source, uint64_t addend);
