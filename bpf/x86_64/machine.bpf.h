/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Everything in the kernel side that is specific to x86-64. */
#pragma once

#include "reading.bpf.h"
#include "records.h"

#define SYSCALL_WRITE 1
#define SYSCALL_MMAP 9
#define SYSCALL_MPROTECT 10
#define SYSCALL_MUNMAP 11
#define SYSCALL_BRK 12
#define SYSCALL_WRITEV 20
#define SYSCALL_MREMAP 25
#define SYSCALL_SHMDT 67
#define SYSCALL_FUTEX 202
#define SYSCALL_EXIT_GROUP 231
#define SYSCALL_PKEY_MPROTECT 329

/* The kernel puts at least this much between an interrupted frame and its handler's. */
#define MIN_SIGNAL_FRAME 1024

/* Where the thread-local variables nearest to the thread pointer begin. */
#define NEAREST_TLS(thread_pointer, size) ((thread_pointer) - (size))

struct pt_regs {
	__u64 slot[FT_KERNEL_SLOTS];
};

/* Each `task` here is a typed_task(). */

static __always_inline struct pt_regs *user_regs(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

static __always_inline void copy_regs(struct ft_regs *to, const struct pt_regs *from,
				      struct task_struct *task)
{
	bpf_probe_read_kernel(to->slot, sizeof(*from), from);
	to->slot[FT_TLS] = task->thread.fsbase;
	to->slot[FT_ZERO] = 0;
}

/* For a hot path: longer to verify, but it calls no helper. */
static __always_inline void load_regs(struct ft_regs *to, const struct pt_regs *from,
				      struct task_struct *task)
{
	UNROLLED
	for (__u32 i = 0; i < FT_KERNEL_SLOTS; i++)
		to->slot[i] = ((const volatile __u64 *)from)[i];
	to->slot[FT_TLS] = task->thread.fsbase;
	to->slot[FT_ZERO] = 0;
}

/* The kernel has it as of the arch_prctl() that set it. */
static __always_inline void refresh_thread_pointer(struct ft_regs *regs, struct task_struct *task)
{
}

static __always_inline void read_trap(struct ft_siginfo *info, struct task_struct *task)
{
	info->trap = task->thread.trap_nr;
	info->error_code = task->thread.error_code;
}

/* Whether the task has just run an int3, and the kernel has yet to move it back. */
static __always_inline bool is_at_breakpoint(struct task_struct *task)
{
	__u8 code = 0;

	bpf_probe_read_user(&code, 1, (void *)(user_regs(task)->slot[FT_PC] - 1));
	return code == 0xcc;
}

/* A 32-bit program numbers its calls in another way. */
static __always_inline bool in_syscall(const struct pt_regs *regs, __u64 number)
{
	return regs->slot[FT_SYSCALL] == number && regs->slot[FT_CS] == FT_USER_CS;
}

static __always_inline __u64 syscall_argument(const __u64 *slots, __u32 index)
{
	const enum ft_slot order[] = { FT_RDI, FT_RSI, FT_RDX, FT_R10, FT_R8, FT_R9 };

	return slots[order[index]];
}

/* The kernel keeps the number for as long as the thread is inside it. */
static __always_inline void recover_syscall(struct ft_regs *regs)
{
}

/* The first or the second, at a function's entry. */
static __always_inline __u64 function_argument(const struct ft_regs *regs, __u32 index)
{
	return index ? regs->slot[FT_RSI] : regs->slot[FT_RDI];
}

/* Where Go keeps the goroutine that is running. */
static __always_inline __u64 go_g_register(const struct pt_regs *regs)
{
	return regs->slot[FT_R14];
}

static __always_inline __u64 vdso_address(struct mm_struct *mm)
{
	return (__u64)KERNEL_READ(mm, context.vdso);
}
