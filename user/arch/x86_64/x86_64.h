/* What the files for x86-64 share. */
#pragma once

#include "arch/arch.h"

#define X86_RAX REGISTER_RESULT
#define X86_RDX (REGISTER_FIRST_OWN + 0)
#define X86_RCX (REGISTER_FIRST_OWN + 1)
#define X86_RBX (REGISTER_FIRST_OWN + 2)
#define X86_RSI (REGISTER_FIRST_OWN + 3)
#define X86_RDI (REGISTER_FIRST_OWN + 4)
#define X86_R(n) (REGISTER_FIRST_OWN + 5 + (n)-8) /* r8 to r15 */

extern const struct arch arch_x86_64;

bool x86_decode(const uint8_t *code, size_t size, uint64_t address,
		struct instruction *instruction);
bool x86_format(const uint8_t *code, size_t size, uint64_t address,
		char text[INSTRUCTION_TEXT_SIZE]);
bool x86_call_before(const uint8_t *code, size_t size, uint64_t return_address,
		     struct instruction *call);
