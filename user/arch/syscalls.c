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
