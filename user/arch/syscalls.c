#include "arch/syscalls.h"

#include <linux/audit.h>

static const char *const names[] = {
#include "syscall_names.h"
};

const char *syscall_name(int number)
{
	return (size_t)number < ARRAY_SIZE(names) ? names[number] : NULL;
}

bool syscall_arch_is_native(uint32_t audit_arch)
{
	return audit_arch == AUDIT_ARCH_X86_64;
}

enum ft_slot syscall_argument_slot(unsigned int index)
{
	static const enum ft_slot slots[SYSCALL_ARGUMENTS] = { FT_RDI, FT_RSI, FT_RDX,
							       FT_R10, FT_R8,  FT_R9 };

	return slots[index];
}
