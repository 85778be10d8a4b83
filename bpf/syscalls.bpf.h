/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the system call that a typed_task() is in from its saved registers, with no hook on it. */
#pragma once

#include "machine.bpf.h"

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

/* The address that a thread is waiting on, or 0 if it is not in futex(). */
static __always_inline __u64 futex_address(const struct ft_regs *regs)
{
	return (int)regs->slot[FT_SYSCALL] == SYSCALL_FUTEX ? syscall_argument(regs->slot, 0) : 0;
}

/* Whether the task is inside mmap(), and with which arguments. */
static __always_inline bool read_mmap_call(struct task_struct *task, struct mmap_call *call)
{
	struct pt_regs *regs = user_regs(task);

	if (!in_syscall(regs, SYSCALL_MMAP))
		return false;
	call->address = syscall_argument(regs->slot, 0);
	call->size = syscall_argument(regs->slot, 1);
	call->protection = syscall_argument(regs->slot, 2);
	call->flags = syscall_argument(regs->slot, 3);
	call->fd = (int)syscall_argument(regs->slot, 4);
	call->offset = syscall_argument(regs->slot, 5);
	return true;
}

/* The same for mprotect(), which has only the first three. */
static __always_inline bool read_mprotect_call(struct task_struct *task, struct mmap_call *call)
{
	struct pt_regs *regs = user_regs(task);

	call->address = syscall_argument(regs->slot, 0);
	call->size = syscall_argument(regs->slot, 1);
	call->protection = syscall_argument(regs->slot, 2);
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
	call->address = syscall_argument(regs->slot, 0);
	call->size = syscall_argument(regs->slot, 1);
	return true;
}

/* The same for write() and writev(), which may have returned. */
static __always_inline bool read_write_call(struct task_struct *task, struct write_call *call)
{
	struct pt_regs *regs = user_regs(task);

	call->has_vectors = in_syscall(regs, SYSCALL_WRITEV);
	call->fd = (int)syscall_argument(regs->slot, 0);
	call->address = syscall_argument(regs->slot, 1);
	return call->has_vectors || in_syscall(regs, SYSCALL_WRITE);
}
