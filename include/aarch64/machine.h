/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The arm64 facts that the kernel side and user/arch/ share. */
#pragma once

#include <linux/types.h>

/* The start of the kernel's struct pt_regs word by word, followed by two words of our own. */
enum ft_slot {
	FT_X0, /* x1 to x28 follow */
	FT_FP = 29,
	FT_LINK,
	FT_SP,
	FT_PC,
	FT_FLAGS,
	FT_FIRST_X0, /* orig_x0: what x0 was as the system call began */
	FT_SYSCALL,  /* the system call in progress, or -1; the kernel uses only the low half */
	FT_KERNEL_SLOTS,
	FT_TLS = FT_KERNEL_SLOTS,
	FT_ZERO, /* always 0: stands for "no register" in an operand */
	FT_SLOTS,
};

struct ft_regs {
	__u64 slot[FT_SLOTS];
};

#define FT_X(n) (FT_X0 + (n))
#define FT_PSTATE_LEVEL 0xf
#define FT_PSTATE_32_BIT 0x10
#define FT_IN_USER_MODE(slots) (!((slots)[FT_FLAGS] & FT_PSTATE_LEVEL))
/* Memory is copied in aligned chunks of this size, so that none straddles two pages. */
#define FT_CHUNK_SIZE 4096ULL
#define FT_RED_ZONE 0
#define FT_THREAD_POINTER                                                      \
	"uw" /* its member of the kernel's struct thread_struct begins with it \
	      */
#define FT_USER_END (1ULL << 48)
/* The CPU ignores the top byte of an address, so programs keep tags there. */
#define FT_UNTAGGED(address) ((address) & ((1ULL << 56) - 1))

#define FT_SVC 0xd4000001
#define FT_WILL_RESTART (1ULL << 32) /* beside the number in FT_SYSCALL */

/*
 * The kernel forgets a system call's number as it turns to a signal, and moves the pc back if the
 * call is to begin again. This puts the number back, given the instructions before and at the pc.
 */
static inline void ft_recover_syscall(struct ft_regs *regs, const __u32 code[2])
{
	if ((int)regs->slot[FT_SYSCALL] >= 0)
		return;
	if (code[1] == FT_SVC && regs->slot[FT_X0] == regs->slot[FT_FIRST_X0])
		regs->slot[FT_SYSCALL] = (__u32)regs->slot[FT_X(8)] | FT_WILL_RESTART;
	else if (code[0] == FT_SVC)
		regs->slot[FT_SYSCALL] = (__u32)regs->slot[FT_X(8)];
}
