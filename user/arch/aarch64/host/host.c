#include "arch/host.h"

#include <errno.h>
#include <stdio.h>

#include "arch/aarch64/aarch64.h"
#include "base/text.h"

#define NOP 0xd503201f
#define THREAD_CONTROL_BLOCK_SIZE 16

const struct arch *const host_arch = &arch_aarch64;
/* By the time that a call returns, x0 has its result. */
const enum ft_slot syscall_argument_slots[] = { FT_FIRST_X0, FT_X(1), FT_X(2),
						FT_X(3),     FT_X(4), FT_X(5) };

void registers_from_kernel(struct registers *regs, const struct ft_regs *kernel)
{
	arch_for_each_register(info, host_arch)
		register_set(regs, info->reg, kernel->slot[info->slot]);
}

void kernel_regs_recover_syscall(struct ft_regs *kernel, const uint32_t code[2])
{
	ft_recover_syscall(kernel, code);
}

bool kernel_regs_were_waiting(const struct ft_regs *kernel)
{
	return (int)kernel->slot[FT_SYSCALL] >= 0 &&
	       ((kernel->slot[FT_SYSCALL] & FT_WILL_RESTART) || -kernel->slot[FT_X0] == EINTR);
}

int register_slot_by_d_name(const char *name)
{
	static const char *const names[FT_KERNEL_SLOTS] = {
		[FT_FP] = "FP",
		[FT_LINK] = "LR",
		[FT_SP] = "SP",
		[FT_PC] = "PC",
		[FT_FLAGS] = "PS PSTATE",
		[FT_FIRST_X0] = "ORIG_X0",
		[FT_SYSCALL] = "SYSCALLNO",
	};

	for (int slot = 0; slot < FT_KERNEL_SLOTS; slot++) {
		char numbered[16];

		snprintf(numbered, sizeof(numbered), "[RX]%d", slot);
		if ((slot <= FT_LINK && matches_any(name, numbered)) ||
		    (names[slot] && matches_any(name, names[slot])))
			return slot;
	}
	return -1;
}

/* The block follows two words at the thread pointer. */
int64_t tls_block_offset(uint64_t address, uint64_t size, uint64_t alignment)
{
	return (int64_t)(THREAD_CONTROL_BLOCK_SIZE +
			 ((address - THREAD_CONTROL_BLOCK_SIZE) & (MAX(alignment, 1) - 1)));
}

static uint32_t word_of(const uint8_t code[4])
{
	uint32_t word;

	memcpy(&word, code, sizeof(word));
	return word;
}

bool code_is_nop(const uint8_t code[4])
{
	return word_of(code) == NOP;
}

bool code_takes_uprobe(const uint8_t code[4])
{
	struct instruction instruction;

	return a64_decode(code, A64_INSTRUCTION_SIZE, 0, &instruction) &&
	       instruction_takes_uprobe(code, &instruction);
}

/* The kernel steps a copy of most instructions, and imitates the branches and adr. */
bool instruction_takes_uprobe(const uint8_t *code, const struct instruction *instruction)
{
	static const struct {
		uint32_t mask, value;
	} refused[] = {
		{ 0x3f800000, 0x08000000 }, /* exclusives, whose reservation a trap would clear */
		{ 0x3b000000, 0x18000000 }, /* loads of a literal, which some kernels get wrong */
		{ 0x3b200c00, 0x19000400 }, /* memory copies */
		{ 0xff000000, 0xd4000000 }, /* svc and the like */
		{ 0xfff00000, 0xd5100000 }, /* msr, of a register */
		{ 0xfff8f01f, 0xd500401f }, /* and of a constant */
		{ 0xfe000800, 0xd6000800 }, /* branches that check a signature */
	};
	uint32_t word = word_of(code), hint = word >> 5 & 0x7f;

	array_for_each(form, refused)
		if ((word & form->mask) == form->value)
			return false;
	/* Of the hints, it knows nop, bti, and those that sign or strip the link register. */
	if ((word & 0xfffff01f) == 0xd503201f)
		return !hint || hint == 7 || hint == 8 || hint == 10 ||
		       (hint >= 24 && hint <= 27) || (hint & ~6U) == 32;
	return instruction->kind != INSTRUCTION_TRAP && instruction->kind != INSTRUCTION_PRIVILEGED;
}
