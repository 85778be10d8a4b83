/* The CPU's registers, numbered as DWARF numbers them. */
#pragma once

#include "base/base.h"
#include "machine.h"

enum reg {
	X86_RAX,
	X86_RDX,
	X86_RCX,
	X86_RBX,
	X86_RSI,
	X86_RDI,
	REGISTER_FP,
	REGISTER_SP,
	X86_R8,
	X86_R9,
	X86_R10,
	X86_R11,
	X86_R12,
	X86_R13,
	X86_R14,
	X86_R15,
	REGISTER_PC,
	UNWOUND_REGISTERS,
	REGISTER_FLAGS = UNWOUND_REGISTERS,
	REGISTER_TLS,
	REGISTER_COUNT,
	REGISTER_NONE = REGISTER_COUNT,
	REGISTER_RESULT = X86_RAX,
};

struct registers {
	uint64_t value[REGISTER_COUNT];
	uint32_t known; /* a bit for each */
};

static inline bool register_known(const struct registers *regs, uint64_t reg)
{
	return reg < REGISTER_COUNT && (regs->known >> reg & 1);
}

static inline void register_set(struct registers *regs, enum reg reg, uint64_t value)
{
	regs->value[reg] = value;
	regs->known |= 1U << reg;
}

const char *register_name(enum reg reg);
bool register_is_callee_saved(enum reg reg);
/* The register that holds a function's index-th integer argument on entry, or REGISTER_NONE. */
enum reg register_of_argument(unsigned int index);

/* Finds a register by any of its names, such as "eax" or "ah". False if there is no such one. */
bool register_by_name(const char *name, enum ft_slot *slot, unsigned int *size, bool *high_byte);

/* The slot that D's uregs[R_name] means, or -1. */
int register_slot_by_d_name(const char *name);

void registers_from_kernel(struct registers *regs, const struct ft_regs *kernel);
/* Whether they are all the registers of a thread in 32-bit code, which has fewer. */
bool registers_are_32_bit(const struct registers *regs);
/* Whether a thread was asleep in a system call until a signal came. */
bool kernel_regs_were_waiting(const struct ft_regs *kernel);

/* The code that returns from a signal handler. Its stack holds the interrupted registers. */
#define SIGNAL_RETURN_CODE "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"
#define SIGNAL_CONTEXT_SIZE 184
void registers_from_signal_context(struct registers *regs, const uint8_t *context);

/* Whether the CPU would look an address up at all. Otherwise the kernel reports address 0. */
bool address_is_canonical(uint64_t address);

#define ELF_MACHINE 62 /* EM_X86_64 */
#define CORE_REGISTER_WORDS 27
void registers_to_core(const struct registers *regs, uint64_t words[CORE_REGISTER_WORDS]);
