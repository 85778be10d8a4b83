#include "arch/aarch64/aarch64.h"

#include <elf.h>
#include <linux/audit.h>

#include "aarch64/machine.h"
#include "base/text.h"

/* Classes of exception, from the syndrome register. */
#define CLASS_SIGNATURE 0x1c
#define CLASS_FETCH 0x20
#define CLASS_PC_ALIGNMENT 0x22
#define CLASS_DATA 0x24
#define CLASS_SP_ALIGNMENT 0x26
#define DATA_STATUS 0x3f
#define DATA_STATUS_ALIGNMENT 0x21
#define DATA_WRITE 0x40
#define DATA_CACHE_MAINTENANCE 0x100 /* which claims to write */

#define PSTATE_BRANCH_TYPE 0xc00 /* of the indirect branch that has just been taken */
#define SIGNAL_RETURN "\x68\x11\x80\xd2\x01\x00\x00\xd4" /* mov x8, #139; svc #0 */
#define SAVED(slot) (39 + (slot))			 /* after a siginfo_t, in a ucontext_t */
#define X(n)                                              \
	{                                                 \
		"x" #n, A64_X(n), FT_X(n), SAVED(FT_X(n)) \
	}

/* clang-format off */
static const struct arch_register registers[] = {
	X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11), X(12), X(13),
	X(14), X(15), X(16), X(17), X(18), X(19), X(20), X(21), X(22), X(23), X(24), X(25), X(26),
	X(27), X(28), X(29), X(30),
	{ "sp", REGISTER_SP, FT_SP, SAVED(FT_SP) },
	{ "pc", REGISTER_PC, FT_PC, SAVED(FT_PC) },
	{ "pstate", REGISTER_FLAGS, FT_FLAGS, SAVED(FT_FLAGS) },
	{ "tpidr", REGISTER_TLS, FT_TLS },
};
/* clang-format on */

static const char *syscall_name(int number)
{
	static const char *const names[] = {
#include "syscall_names_aarch64.h"
	};

	return (size_t)number < ARRAY_SIZE(names) ? names[number] : NULL;
}

static bool is_32_bit(const struct registers *regs)
{
	return register_known(regs, REGISTER_FLAGS) &&
	       (regs->value[REGISTER_FLAGS] & FT_PSTATE_32_BIT);
}

static bool undo_call(const struct registers *regs, const uint64_t *top, struct registers *caller)
{
	if (!register_known(regs, A64_LINK))
		return false;
	register_set(caller, REGISTER_PC, regs->value[A64_LINK]);
	register_set(caller, REGISTER_SP, regs->value[REGISTER_SP]);
	caller->known &= ~REGISTER_BIT(A64_LINK);
	return true;
}

static enum fault_class classify_fault(uint32_t trap, uint32_t error_code)
{
	switch (trap) {
	case CLASS_SIGNATURE:
		return FAULT_SIGNATURE;
	case CLASS_FETCH:
	case CLASS_PC_ALIGNMENT:
		return FAULT_FETCH;
	case CLASS_SP_ALIGNMENT:
		return FAULT_STACK_ALIGNMENT;
	case CLASS_DATA:
		if ((error_code & DATA_STATUS) == DATA_STATUS_ALIGNMENT)
			return FAULT_ALIGNMENT;
		if ((error_code & (DATA_WRITE | DATA_CACHE_MAINTENANCE)) == DATA_WRITE)
			return FAULT_WRITE;
		return FAULT_READ;
	default:
		return FAULT_READ;
	}
}

/* The kernel keeps no syndrome for this, but every CPU has the instruction that was refused. */
static bool refused_arrival(const struct registers *regs, const struct instruction *at)
{
	return (regs->value[REGISTER_FLAGS] & PSTATE_BRANCH_TYPE) &&
	       streq(at->extension, A64_BASE_SET) && at->kind != INSTRUCTION_TRAP &&
	       at->kind != INSTRUCTION_PRIVILEGED;
}

const struct arch arch_aarch64 = {
	.name = "aarch64",
	.elf_machine = EM_AARCH64,
	.audit_arch = AUDIT_ARCH_AARCH64,
	.syscall_name = syscall_name,
	.registers = registers,
	.register_count = ARRAY_SIZE(registers),
	.dwarf_count = 33,
	.return_column = 30,
	.link_register = A64_LINK,
	.is_32_bit = is_32_bit,
	.core_words = 34,
	.core_tls_note = NT_ARM_TLS,
	.core_signature_note = NT_ARM_PAC_MASK,
	.arguments = { A64_X(0), A64_X(1), A64_X(2), A64_X(3) },
	.callee_saved = (REGISTER_BIT(A64_X(28) + 1) - REGISTER_BIT(A64_X(19))) |
			REGISTER_BIT(REGISTER_FP) | REGISTER_BIT(REGISTER_TLS),
	.stub_registers = REGISTER_BIT(A64_X(16)) | REGISTER_BIT(A64_X(17)),
	.undo_call = undo_call,
	.signal_return = SIGNAL_RETURN,
	.signal_return_size = sizeof(SIGNAL_RETURN) - 1,
	.user_end = FT_USER_END,
	.return_address_mask = FT_USER_END - 1,
	.tag_mask = ~FT_UNTAGGED(UINT64_MAX),
	.classify_fault = classify_fault,
	.refused_arrival = refused_arrival,
	.breakpoint_byte = -1,
	.decode = a64_decode,
	.format = a64_format,
	.call_before = a64_call_before,
};
