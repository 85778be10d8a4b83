#include "arch/registers.h"

#include <errno.h>

#include "base/text.h"

#define ERESTART_FIRST 512
#define ERESTART_LAST 516
#define CONTEXT_REGISTERS_OFFSET 40
#define USER_CS 0x33
#define USER_CS_32 0x23
#define USER_SS 0x2b

static const struct register_info {
	const char *names[5]; /* 8, 4, 2 and 1 bytes, then the second byte */
	enum ft_slot slot;
	uint8_t context_index; /* in ucontext_t's gregs */
	bool callee_saved;
} registers[REGISTER_COUNT] = {
	[X86_RAX] = { { "rax", "eax", "ax", "al", "ah" }, FT_RAX, 13 },
	[X86_RDX] = { { "rdx", "edx", "dx", "dl", "dh" }, FT_RDX, 12 },
	[X86_RCX] = { { "rcx", "ecx", "cx", "cl", "ch" }, FT_RCX, 14 },
	[X86_RBX] = { { "rbx", "ebx", "bx", "bl", "bh" }, FT_RBX, 11, true },
	[X86_RSI] = { { "rsi", "esi", "si", "sil" }, FT_RSI, 9 },
	[X86_RDI] = { { "rdi", "edi", "di", "dil" }, FT_RDI, 8 },
	[REGISTER_FP] = { { "rbp", "ebp", "bp", "bpl" }, FT_RBP, 10, true },
	[REGISTER_SP] = { { "rsp", "esp", "sp", "spl" }, FT_SP, 15 },
	[X86_R8] = { { "r8", "r8d", "r8w", "r8b" }, FT_R8, 0 },
	[X86_R9] = { { "r9", "r9d", "r9w", "r9b" }, FT_R9, 1 },
	[X86_R10] = { { "r10", "r10d", "r10w", "r10b" }, FT_R10, 2 },
	[X86_R11] = { { "r11", "r11d", "r11w", "r11b" }, FT_R11, 3 },
	[X86_R12] = { { "r12", "r12d", "r12w", "r12b" }, FT_R12, 4, true },
	[X86_R13] = { { "r13", "r13d", "r13w", "r13b" }, FT_R13, 5, true },
	[X86_R14] = { { "r14", "r14d", "r14w", "r14b" }, FT_R14, 6, true },
	[X86_R15] = { { "r15", "r15d", "r15w", "r15b" }, FT_R15, 7, true },
	[REGISTER_PC] = { { "rip" }, FT_PC, 16 },
	[REGISTER_FLAGS] = { { "eflags" }, FT_FLAGS, 17 },
	[REGISTER_TLS] = { { "fs_base" }, FT_TLS, 0, true },
};

const char *register_name(enum reg reg)
{
	return registers[reg].names[0];
}

bool register_is_callee_saved(enum reg reg)
{
	return registers[reg].callee_saved;
}

enum reg register_of_argument(unsigned int index)
{
	static const enum reg order[] = { X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9 };

	return index < ARRAY_SIZE(order) ? order[index] : REGISTER_NONE;
}

bool register_by_name(const char *name, enum ft_slot *slot, unsigned int *size, bool *high_byte)
{
	for (enum reg reg = 0; reg <= REGISTER_PC; reg++) {
		for (unsigned int i = 0; i < ARRAY_SIZE(registers[reg].names); i++) {
			if (!streq(name, registers[reg].names[i]))
				continue;
			*slot = registers[reg].slot;
			*high_byte = i == 4;
			*size = *high_byte ? 1 : 8 >> i;
			return true;
		}
	}
	return false;
}

int register_slot_by_d_name(const char *name)
{
	static const char *const names[FT_KERNEL_SLOTS] = {
		"R15",	  "R14",      "R13",	   "R12",	"[RE]BP FP", "[RE]BX",	  "R11",
		"R10",	  "R9",	      "R8",	   "[RE]AX R0", "[RE]CX",    "[RE]DX R1", "[RE]SI",
		"[RE]DI", "ORIG_RAX", "[RE]IP PC", "CS",	"[RE]FL PS", "[RE]SP SP", "SS",
	};

	array_for_each(slot, names)
		if (matches_any(name, *slot))
			return (int)(slot - names);
	return -1;
}

void registers_from_kernel(struct registers *regs, const struct ft_regs *kernel)
{
	for (enum reg reg = 0; reg < REGISTER_COUNT; reg++)
		register_set(regs, reg, kernel->slot[registers[reg].slot]);
	if ((uint16_t)kernel->slot[FT_CS] == USER_CS_32)
		regs->known &= ~((1U << (X86_R15 + 1)) - (1U << X86_R8));
}

bool registers_are_32_bit(const struct registers *regs)
{
	return register_known(regs, REGISTER_FLAGS) && !register_known(regs, X86_R8);
}

bool kernel_regs_were_waiting(const struct ft_regs *kernel)
{
	uint64_t error = -kernel->slot[FT_RAX];

	return (int64_t)kernel->slot[FT_SYSCALL] >= 0 &&
	       (error == EINTR || (error >= ERESTART_FIRST && error <= ERESTART_LAST));
}

void registers_from_signal_context(struct registers *regs, const uint8_t *context)
{
	for (enum reg reg = 0; reg <= REGISTER_FLAGS; reg++) {
		size_t index = registers[reg].context_index;
		uint64_t value;

		memcpy(&value, context + CONTEXT_REGISTERS_OFFSET + index * sizeof(value),
		       sizeof(value));
		register_set(regs, reg, value);
	}
}

bool address_is_canonical(uint64_t address)
{
	return address < FT_USER_END || address >= -FT_USER_END;
}

/* A core's registers are in the kernel's order, with the TLS base right after them. */
void registers_to_core(const struct registers *regs, uint64_t words[CORE_REGISTER_WORDS])
{
	memset(words, 0, CORE_REGISTER_WORDS * sizeof(*words));
	for (enum reg reg = 0; reg < REGISTER_COUNT; reg++)
		words[registers[reg].slot] = regs->value[reg];
	words[FT_SYSCALL] = -1ULL;
	words[FT_CS] = USER_CS;
	words[FT_SS] = USER_SS;
}
