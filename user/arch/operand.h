/* The assembler operands by which a USDT note says where an argument is. */
#pragma once

#include "arch/instruction.h"
#include "machine.h"

enum operand_kind {
	OPERAND_CONSTANT,
	OPERAND_REGISTER,
	OPERAND_MEMORY,
};

/* Its value, or for memory its address, is symbol + displacement + base + index * scale. */
struct operand {
	enum operand_kind kind;
	int64_t displacement;
	enum ft_slot base, index; /* FT_ZERO for none; never FT_PC */
	unsigned int scale;
	enum index_width index_width;
	unsigned int register_size;
	bool high_byte;
	bool thread_local; /* the address is relative to the thread pointer */
	bool within_page;  /* base holds the page of symbol + displacement, and only the rest is
			      added */
	char symbol[256];
};

/* False for what is malformed and for what a probe cannot read, such as a vector register. */
bool operand_parse(const char *text, struct operand *operand);
