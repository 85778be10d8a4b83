#include "arch/host.h"

#include <errno.h>
#include <stdio.h>

#include "arch/aarch64/aarch64.h"
#include "base/text.h"

#define NOP 0xd503201f
#define LOADS (1U << 22)			   /* in an exclusive access */
#define FARTHEST_SUM (16UL * A64_INSTRUCTION_SIZE) /* before a switch's jump */
#define THREAD_CONTROL_BLOCK_SIZE 16

const struct arch *const host_arch = &arch_aarch64;
const bool breakpoints_notify = false;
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

struct pattern {
	uint32_t mask, value;
};

static bool has_pattern(uint32_t word, struct pattern pattern)
{
	return (word & pattern.mask) == pattern.value;
}

/*
 * The kernel imitates the plain branches. One that it does not know, such as bc.eq, it would step
 * in another place, from where that goes astray. So in this group, what is not listed is refused.
 */
static bool branch_or_system_takes_uprobe(uint32_t word)
{
	static const struct pattern accepted[] = {
		{ 0x7c000000, 0x14000000 },				/* b, bl */
		{ 0xff000010, 0x54000000 },				/* b.eq and the like */
		{ 0x7c000000, 0x34000000 },				/* cbz, cbnz, tbz, tbnz */
		{ 0xffdffc1f, 0xd61f0000 },				/* br, blr */
		{ 0xfffffc1f, 0xd65f0000 },				/* ret */
		{ 0xffffffff, NOP },	    { 0xffffff3f, 0xd503241f }, /* bti */
		{ 0xffffffff, 0xd50320ff },				/* xpaclri */
		{ 0xffffffbf, 0xd503211f },				/* pacia1716, pacib1716 */
		{ 0xffffff9f, 0xd503231f }, /* paciasp and the others that sign the link register */
		{ 0xfffff01f, 0xd503301f }, /* barriers */
		{ 0xfff80000, 0xd5080000 }, /* dc, ic */
		{ 0xfff00000, 0xd5300000 }, /* mrs */
	};

	array_for_each(pattern, accepted)
		if (has_pattern(word, *pattern))
			return true;
	return false;
}

/* The kernel steps a copy of an instruction, or imitates one that depends on its address. */
bool instruction_takes_uprobe(const uint8_t *code, const struct instruction *instruction)
{
	static const struct pattern branch_or_system = { 0x1c000000, 0x14000000 };
	static const struct pattern refused[] = {
		{ 0x3f800000, 0x08000000 }, /* exclusives, and casp, which it takes for one */
		{ 0x3b000000, 0x18000000 }, /* loads of a literal, which it refuses or gets wrong */
		{ 0x3b200c00, 0x19000400 }, /* memory copies, whose three parts belong together */
	};
	uint32_t word = word_of(code);

	if (instruction->kind == INSTRUCTION_TRAP || instruction->kind == INSTRUCTION_PRIVILEGED)
		return false;
	array_for_each(pattern, refused)
		if (has_pattern(word, *pattern))
			return false;
	return !has_pattern(word, branch_or_system) || branch_or_system_takes_uprobe(word);
}

/*
 * A switch adds an entry of its table to an address, or as in Go loads the address from there. A
 * tail call through a table looks like the second, but gcc makes those through x16 or x17.
 */
bool jump_is_switch(const uint8_t *code, size_t at, const struct instruction *jump,
		    const struct instruction *before)
{
	static const struct pattern sum = { 0xff000000, 0x8b000000 };
	struct instruction writer;

	for (size_t back = A64_INSTRUCTION_SIZE; back <= MIN(at, FARTHEST_SUM);
	     back += A64_INSTRUCTION_SIZE) {
		a64_decode(code + at - back, A64_INSTRUCTION_SIZE, 0, &writer);
		if (writer.kind == INSTRUCTION_JUMP || writer.kind == INSTRUCTION_RETURN)
			break;
		if (jump->source == REGISTER_NONE || !(writer.written & REGISTER_BIT(jump->source)))
			continue;
		if (!writer.access_count)
			return has_pattern(word_of(code + at - back), sum);
		return writer.accesses[0].index != REGISTER_NONE && jump->source != A64_X(16) &&
		       jump->source != A64_X(17);
	}
	return false;
}

enum reservation instruction_reservation(const uint8_t *code)
{
	static const struct pattern one = { 0x3fa00000, 0x08000000 },
				    pair = { 0xbfa00000, 0x88200000 };
	uint32_t word = word_of(code);

	if (!has_pattern(word, one) && !has_pattern(word, pair))
		return RESERVATION_NONE;
	return word & LOADS ? RESERVATION_MADE : RESERVATION_NEEDED;
}
