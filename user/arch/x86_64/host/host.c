#include "arch/host.h"

#include <errno.h>

#include "arch/x86_64/x86_64.h"
#include "base/text.h"

#define ERESTART_FIRST 512
#define ERESTART_LAST 516
#define USER_CS_32 0x23

const struct arch *const host_arch = &arch_x86_64;
const bool breakpoints_notify = true;
const enum ft_slot syscall_argument_slots[] = { FT_RDI, FT_RSI, FT_RDX, FT_R10, FT_R8, FT_R9 };

void registers_from_kernel(struct registers *regs, const struct ft_regs *kernel)
{
	arch_for_each_register(info, host_arch)
		register_set(regs, info->reg, kernel->slot[info->slot]);
	if ((uint16_t)kernel->slot[FT_CS] == USER_CS_32)
		regs->known &= ~(0xffULL << X86_R(8));
}

/* The kernel keeps the number for as long as the thread is inside it. */
void kernel_regs_recover_syscall(struct ft_regs *kernel, const uint32_t code[2])
{
}

bool kernel_regs_were_waiting(const struct ft_regs *kernel)
{
	uint64_t error = -kernel->slot[FT_RAX];

	return (int64_t)kernel->slot[FT_SYSCALL] >= 0 &&
	       (error == EINTR || (error >= ERESTART_FIRST && error <= ERESTART_LAST));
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

/* The block ends at the thread pointer. */
int64_t tls_block_offset(uint64_t address, uint64_t size, uint64_t alignment)
{
	return (int64_t) - (size + (-(address + size) & (MAX(alignment, 1) - 1)));
}

bool code_is_nop(const uint8_t code[4])
{
	return code[0] == 0x90 || (code[0] == 0x0f && code[1] == 0x1f) ||
	       (code[0] == 0x66 && (code[1] == 0x90 || code[1] == 0x0f || code[1] == 0x2e));
}

bool code_takes_uprobe(const uint8_t code[4])
{
	/* glibc's `sub`, with or without an `endbr64` before it; or musl's `push` */
	return !memcmp(code, "\x48\x83", 2) || !memcmp(code, "\xf3\x0f\x1e\xfa", 4) ||
	       code[0] == 0x50;
}

/* The kernel refuses some prefixes, and some versions skip vector instructions, as if jumps. */
bool instruction_takes_uprobe(const uint8_t *code, const struct instruction *instruction)
{
	/* Segments other than fs and gs, lock, and the VEX, EVEX and XOP escapes. */
	static const char refused[] = "\x26\x2e\x36\x3e\xf0\xc4\xc5\x62\x8f";
	size_t at = 0;

	while (at + 1 < instruction->size && code[at] &&
	       strchr("\x64\x65\x66\x67\xf2\xf3", code[at]))
		at++;
	return !(code[at] && strchr(refused, code[at])) && instruction->kind != INSTRUCTION_TRAP &&
	       instruction->kind != INSTRUCTION_PRIVILEGED;
}

/* A switch jumps through a table, or to the sum that the instruction before it has made. */
bool jump_is_switch(const uint8_t *code, size_t at, const struct instruction *jump,
		    const struct instruction *before)
{
	if (jump->access_count)
		return jump->accesses[0].index != REGISTER_NONE;
	return before->kind == INSTRUCTION_OTHER && before->written >> jump->source & 1;
}

enum reservation instruction_reservation(const uint8_t *code)
{
	return RESERVATION_NONE;
}
