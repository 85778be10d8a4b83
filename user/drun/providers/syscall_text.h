/* Pieces of D for the providers on the system calls' tracepoints: (regs, number or result). */
#pragma once

#include "d_text.h"
#include "dlang/format.h"

#define SYSCALL_REGISTER(slot) "((int64_t *)$context(0))[" slot "]"
#define SYSCALL_NUMBER D_SYSCALL_NUMBER(SYSCALL_REGISTER)
#define IS_SEEN_SYSCALL \
	"(" D_IS_NATIVE_SYSCALL(SYSCALL_REGISTER) " && !$awaits_launch[" SYSCALL_NUMBER "])"
/* The codes with which the kernel restarts a call are an interruption to the program. */
#define SYSCALL_ERRNO                               \
	"((uint64_t)-$context(1) - 1 >= 4095 ? 0 :" \
	" -$context(1) >= 512 && -$context(1) <= 516 ? EINTR : -$context(1))"

/* The program's own, and that of the function that runs it. */
#define TRACEPOINT_FRAMES (2 + D_REPEATED_FRAMES)
