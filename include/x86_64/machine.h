/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The x86-64 facts that the kernel side and user/arch/ share. */
#pragma once

#include <linux/types.h>

/* The kernel's struct pt_regs word by word, followed by two words of our own. */
enum ft_slot {
	FT_R15,
	FT_R14,
	FT_R13,
	FT_R12,
	FT_RBP,
	FT_FP = FT_RBP,
	FT_RBX,
	FT_R11,
	FT_R10,
	FT_R9,
	FT_R8,
	FT_RAX,
	FT_RCX,
	FT_RDX,
	FT_RSI,
	FT_RDI,
	FT_SYSCALL, /* orig_ax: the system call in progress, or -1 */
	FT_PC,
	FT_CS,
	FT_FLAGS,
	FT_SP,
	FT_SS,
	FT_KERNEL_SLOTS,
	FT_TLS = FT_KERNEL_SLOTS,
	FT_ZERO, /* always 0: stands for "no register" in an operand */
	FT_SLOTS,
};

struct ft_regs {
	__u64 slot[FT_SLOTS];
};

#define FT_IN_USER_MODE(slots) ((slots)[FT_CS] & 3)
/* Memory is copied in aligned chunks of this size, so that none straddles two pages. */
#define FT_CHUNK_SIZE 4096ULL
#define FT_USER_CS 0x33 /* of 64-bit code */
#define FT_RED_ZONE 128
#define FT_THREAD_POINTER "fsbase" /* its member of the kernel's struct thread_struct */
#define FT_USER_END (1ULL << 47)
#define FT_UNTAGGED(address) (address)
