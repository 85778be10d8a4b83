/* The instructions of the function around an address, decoded from its start. */
#pragma once

#include "unwind/unwind.h"

struct function_code {
	VEC(struct instruction) instructions;
};

#define AUTO_FUNCTION_CODE CLEANUP(function_code_deinit) struct function_code

/* Where the start is not known, begins at the nearest address that is surely an instruction's. */
void function_code_read(const struct address_space *space, uint64_t address,
			struct function_code *code);
/* The same with or without symbols: up to a little past the address, or nothing. */
void function_code_read_by_unwind_table(const struct address_space *space, uint64_t address,
					struct function_code *code);
void function_code_deinit(struct function_code *code);

/* The instruction that contains an address, or NULL. */
const struct instruction *function_code_at(const struct function_code *code, uint64_t address);

/* The instruction that must have run just before this one, or NULL if there are other ways in. */
const struct instruction *function_code_previous(const struct function_code *code,
						 const struct instruction *instruction);
