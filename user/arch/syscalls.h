/* System calls by number. */
#pragma once

#include "base/base.h"

/* NULL if we do not know it. */
const char *syscall_name(int number);
/* Whether an AUDIT_ARCH_ value is that of those numbers. */
bool syscall_arch_is_native(uint32_t audit_arch);
