/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Everything in the kernel side that is specific to arm64. */
#pragma once

#include "reading.bpf.h"
#include "records.h"
#include "thread_pointer.bpf.h"

#define SYSCALL_WRITE 64
#define SYSCALL_WRITEV 66
#define SYSCALL_EXIT_GROUP 94
#define SYSCALL_FUTEX 98
#define SYSCALL_SHMDT 197
#define SYSCALL_BRK 214
#define SYSCALL_MUNMAP 215
#define SYSCALL_MREMAP 216
#define SYSCALL_MMAP 222
#define SYSCALL_MPROTECT 226
#define SYSCALL_PKEY_MPROTECT 288

#define UPROBE_BREAKPOINT 0xd42000a0 /* brk #5 */

/* The kernel puts at least this much between an interrupted frame and its handler's. */
#define MIN_SIGNAL_FRAME 4096

/* Where the thread-local variables nearest to the thread pointer begin. */
#define NEAREST_TLS(thread_pointer, size) (thread_pointer)

struct pt_regs {
	__u64 slot[FT_KERNEL_SLOTS];
};

/* Each `task` here is a typed_task(). */

static __always_inline struct pt_regs *user_regs(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

static __always_inline void complete_regs(struct ft_regs *to, struct task_struct *task)
{
	to->slot[FT_SYSCALL] = (__u32)to->slot[FT_SYSCALL];
	to->slot[FT_TLS] = task->thread.uw.tp_value;
	to->slot[FT_ZERO] = 0;
}

static __always_inline void copy_regs(struct ft_regs *to, const struct pt_regs *from,
				      struct task_struct *task)
{
	bpf_probe_read_kernel(to->slot, sizeof(*from), from);
	complete_regs(to, task);
	refresh_thread_pointer(to, task);
}

/* For a hot path: longer to verify, but it calls no helper. A probe may read only up to pstate. */
static __always_inline void load_regs(struct ft_regs *to, const struct pt_regs *from,
				      struct task_struct *task)
{
	UNROLLED
	for (__u32 i = 0; i <= FT_FLAGS; i++)
		to->slot[i] = ((const volatile __u64 *)from)[i];
	to->slot[FT_SYSCALL] = -1;
	complete_regs(to, task);
}

/* The syndrome register says what kind of exception it was, in its top six bits, and more. */
static __always_inline void read_trap(struct ft_siginfo *info, struct task_struct *task)
{
	info->error_code = task->thread.fault_code;
	info->trap = info->error_code >> 26;
}

static __always_inline bool is_at_breakpoint(struct task_struct *task)
{
	__u32 code = 0;

	bpf_probe_read_user(&code, sizeof(code), (void *)user_regs(task)->slot[FT_PC]);
	return code == UPROBE_BREAKPOINT;
}

/* A 32-bit program numbers its calls in another way. */
static __always_inline bool in_syscall(const struct pt_regs *regs, __u64 number)
{
	return *(const volatile __u32 *)&regs->slot[FT_SYSCALL] == number &&
	       !(regs->slot[FT_FLAGS] & FT_PSTATE_32_BIT);
}

static __always_inline __u64 syscall_argument(const __u64 *slots, __u32 index)
{
	return slots[index ? FT_X(index) : FT_FIRST_X0];
}

static __always_inline void recover_syscall(struct ft_regs *regs)
{
	__u32 code[2] = {};

	bpf_probe_read_user(code, sizeof(code), (void *)regs->slot[FT_PC] - sizeof(*code));
	ft_recover_syscall(regs, code);
}

/* The first or the second, at a function's entry. */
static __always_inline __u64 function_argument(const struct ft_regs *regs, __u32 index)
{
	return index ? regs->slot[FT_X(1)] : regs->slot[FT_X0];
}

/* Where Go keeps the goroutine that is running. */
static __always_inline __u64 go_g_register(const struct pt_regs *regs)
{
	return regs->slot[FT_X(28)];
}

static __always_inline __u64 vdso_address(struct mm_struct *mm)
{
	return (__u64)KERNEL_READ(mm, context.vdso);
}
