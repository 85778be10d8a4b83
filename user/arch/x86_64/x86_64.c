#include "arch/x86_64/x86_64.h"

#include <elf.h>
#include <linux/audit.h>

#include "x86_64/machine.h"

#define USER_SS 0x2b
#define TRAP_ALIGNMENT 17
#define PAGE_FAULT_WRITE 2
#define PAGE_FAULT_FETCH 16
#define SIGNAL_RETURN "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05" /* mov $15, %rax; syscall */
#define GREG(index) (5 + (index))			     /* in a ucontext_t */

static const struct arch_register registers[] = {
	{ "rax", X86_RAX, FT_RAX, GREG(13) },	  { "rdx", X86_RDX, FT_RDX, GREG(12) },
	{ "rcx", X86_RCX, FT_RCX, GREG(14) },	  { "rbx", X86_RBX, FT_RBX, GREG(11) },
	{ "rsi", X86_RSI, FT_RSI, GREG(9) },	  { "rdi", X86_RDI, FT_RDI, GREG(8) },
	{ "rbp", REGISTER_FP, FT_RBP, GREG(10) }, { "rsp", REGISTER_SP, FT_SP, GREG(15) },
	{ "r8", X86_R(8), FT_R8, GREG(0) },	  { "r9", X86_R(9), FT_R9, GREG(1) },
	{ "r10", X86_R(10), FT_R10, GREG(2) },	  { "r11", X86_R(11), FT_R11, GREG(3) },
	{ "r12", X86_R(12), FT_R12, GREG(4) },	  { "r13", X86_R(13), FT_R13, GREG(5) },
	{ "r14", X86_R(14), FT_R14, GREG(6) },	  { "r15", X86_R(15), FT_R15, GREG(7) },
	{ "rip", REGISTER_PC, FT_PC, GREG(16) },  { "eflags", REGISTER_FLAGS, FT_FLAGS, GREG(17) },
	{ "fs_base", REGISTER_TLS, FT_TLS },
};

static const char *syscall_name(int number)
{
	static const char *const names[] = {
#include "syscall_names_x86_64.h"
	};

	return (size_t)number < ARRAY_SIZE(names) ? names[number] : NULL;
}

static bool is_32_bit(const struct registers *regs)
{
	return register_known(regs, REGISTER_FLAGS) && !register_known(regs, X86_R(8));
}

static bool undo_call(const struct registers *regs, const uint64_t *top, struct registers *caller)
{
	if (!top)
		return false;
	register_set(caller, REGISTER_PC, *top);
	register_set(caller, REGISTER_SP, regs->value[REGISTER_SP] + sizeof(*top));
	return true;
}

static enum fault_class classify_fault(uint32_t trap, uint32_t error_code)
{
	if (trap == TRAP_ALIGNMENT)
		return FAULT_ALIGNMENT;
	if (error_code & PAGE_FAULT_FETCH)
		return FAULT_FETCH;
	return error_code & PAGE_FAULT_WRITE ? FAULT_WRITE : FAULT_READ;
}

const struct arch arch_x86_64 = {
	.name = "x86_64",
	.elf_machine = EM_X86_64,
	.audit_arch = AUDIT_ARCH_X86_64,
	.syscall_name = syscall_name,
	.registers = registers,
	.register_count = ARRAY_SIZE(registers),
	.dwarf_count = 17,
	.return_column = 16,
	.link_register = REGISTER_NONE,
	.is_32_bit = is_32_bit,
	.core_words = 27,
	.core_defaults = { [FT_SYSCALL] = -1ULL, [FT_CS] = FT_USER_CS, [FT_SS] = USER_SS },
	.arguments = { X86_RDI, X86_RSI, X86_RDX, X86_RCX },
	.callee_saved = REGISTER_BIT(X86_RBX) | REGISTER_BIT(REGISTER_FP) |
			REGISTER_BIT(X86_R(12)) | REGISTER_BIT(X86_R(13)) |
			REGISTER_BIT(X86_R(14)) | REGISTER_BIT(X86_R(15)) |
			REGISTER_BIT(REGISTER_TLS),
	.undo_call = undo_call,
	.signal_return = SIGNAL_RETURN,
	.signal_return_size = sizeof(SIGNAL_RETURN) - 1,
	.user_end = FT_USER_END,
	.return_address_mask = UINT64_MAX,
	.classify_fault = classify_fault,
	.breakpoint_byte = 0xcc,
	.decode = x86_decode,
	.format = x86_format,
	.call_before = x86_call_before,
};
