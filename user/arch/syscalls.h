/* System calls by number. */
#pragma once

#include "base/base.h"
#include "machine.h"

/* No number is this high, or will be for years. */
#define SYSCALL_LIMIT 512
#define SYSCALL_ARGUMENTS 6

enum ft_slot syscall_argument_slot(unsigned int index);

/* NULL if we do not know it. */
const char *syscall_name(int number);
/* Whether an AUDIT_ARCH_ value is that of those numbers. */
bool syscall_arch_is_native(uint32_t audit_arch);
