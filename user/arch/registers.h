/*
 * A thread's registers. Those with a role on every CPU have the same number on all, and struct arch
 * numbers the rest. These are not DWARF's numbers, and are never stored.
 */
#pragma once

#include "base/base.h"

enum reg {
	REGISTER_RESULT,
	REGISTER_FP,
	REGISTER_SP,
	REGISTER_PC,
	REGISTER_FLAGS,
	REGISTER_TLS,
	REGISTER_FIRST_OWN,
	MAX_REGISTERS = 35, /* of any architecture; under 64 */
	REGISTER_NONE = MAX_REGISTERS,
};

#define REGISTER_BIT(reg) (1ULL << (reg))

struct registers {
	uint64_t value[MAX_REGISTERS];
	uint64_t known; /* a bit for each */
};

static inline bool register_known(const struct registers *regs, uint64_t reg)
{
	return reg < MAX_REGISTERS && (regs->known >> reg & 1);
}

static inline void register_set(struct registers *regs, enum reg reg, uint64_t value)
{
	regs->value[reg] = value;
	regs->known |= REGISTER_BIT(reg);
}
