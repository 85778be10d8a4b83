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
#define FT_THREAD_POINTER "uw" /* its member of the kernel's struct thread_struct begins with it */
#define FT_USER_END (1ULL << 48)
