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

struct pt_regs {
	__u64 slot[FT_KERNEL_SLOTS];
};

struct mmap_call {
	__u64 address, size, protection, flags, offset;
	int fd;
};

struct unmap_call {
	__u64 address, size; /* brk() and shmdt() have no size */
	enum ft_unmapping_call call;
};

struct write_call {
	__u64 address; /* of the bytes, or of writev()'s vectors */
	int fd;
	bool has_vectors;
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

/* The address that a thread is waiting on, or 0 if it is not in futex(). */
static __always_inline __u64 futex_address(const struct ft_regs *regs)
{
	return regs->slot[FT_SYSCALL] == SYSCALL_FUTEX ? regs->slot[FT_RDI] : 0;
}

/* Whether the task is inside mmap(), and with which arguments. */
static __always_inline bool read_mmap_call(struct task_struct *task, struct mmap_call *call)
{
	struct pt_regs *regs = user_regs(task);

	if (!in_syscall(regs, SYSCALL_MMAP))
		return false;
	call->address = regs->slot[FT_RDI];
	call->size = regs->slot[FT_RSI];
	call->protection = regs->slot[FT_RDX];
	call->flags = regs->slot[FT_R10];
	call->fd = (int)regs->slot[FT_R8];
	call->offset = regs->slot[FT_R9];
	return true;
}

/* The same for mprotect(), which has only the first three. */
static __always_inline bool read_mprotect_call(struct task_struct *task, struct mmap_call *call)
{
	struct pt_regs *regs = user_regs(task);

	call->address = regs->slot[FT_RDI];
	call->size = regs->slot[FT_RSI];
	call->protection = regs->slot[FT_RDX];
	return in_syscall(regs, SYSCALL_MPROTECT) || in_syscall(regs, SYSCALL_PKEY_MPROTECT);
}

/* The same for the calls that can unmap memory. */
static __always_inline bool read_unmap_call(struct task_struct *task, struct unmap_call *call)
{
	struct pt_regs *regs = user_regs(task);

	if (in_syscall(regs, SYSCALL_MUNMAP))
		call->call = FT_BY_MUNMAP;
	else if (in_syscall(regs, SYSCALL_MREMAP))
		call->call = FT_BY_MREMAP;
	else if (in_syscall(regs, SYSCALL_BRK))
		call->call = FT_BY_BRK;
	else if (in_syscall(regs, SYSCALL_SHMDT))
		call->call = FT_BY_SHMDT;
	else
		return false;
	call->address = regs->slot[FT_RDI];
	call->size = regs->slot[FT_RSI];
	return true;
}

/* The same for write() and writev(), which may have returned. */
static __always_inline bool read_write_call(struct task_struct *task, struct write_call *call)
{
	struct pt_regs *regs = user_regs(task);

	call->has_vectors = in_syscall(regs, SYSCALL_WRITEV);
	call->fd = (int)regs->slot[FT_RDI];
	call->address = regs->slot[FT_RSI];
	return call->has_vectors || in_syscall(regs, SYSCALL_WRITE);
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
