/* What the files for arm64 share. */
#pragma once

#include "arch/arch.h"

/* x0 to x30 */
#define A64_X(n)                       \
	((n) == 0    ? REGISTER_RESULT \
	 : (n) == 29 ? REGISTER_FP     \
		     : REGISTER_FIRST_OWN + (n)-1 - (n) / 30)
#define A64_LINK A64_X(30)
#define A64_INSTRUCTION_SIZE 4
/* An instruction's `extension`, if it needs none and if the decoder does not know the word. */
#define A64_BASE_SET "A64"
#define A64_UNKNOWN_SET "unknown"

extern const struct arch arch_aarch64;

bool a64_decode(const uint8_t *code, size_t size, uint64_t address,
		struct instruction *instruction);
bool a64_format(const uint8_t *code, size_t size, uint64_t address,
		char text[INSTRUCTION_TEXT_SIZE]);
bool a64_call_before(const uint8_t *code, size_t size, uint64_t return_address,
		     struct instruction *call);
