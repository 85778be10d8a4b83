/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A capture plan: a small program that follows an interpreter's pointers in a thread's memory.
 * user/runtime/plan.h writes them, and bpf/walker.bpf.h runs them.
 */
#pragma once

#include "records.h"

#define FT_BLOCK_SIZE 256
#define FT_PLAN_STEPS 512     /* a power of two */
#define FT_PLAN_REGISTERS 128 /* a power of two */
#define FT_MAX_PLANS 1024

/* The registers that a plan starts with. The rest start at 0. */
enum ft_plan_register {
	FT_PLAN_ZERO,
	FT_PLAN_BIAS, /* what was added to the file's addresses as it was loaded */
	FT_PLAN_TLS,
	FT_PLAN_STACK_END, /* of the stack that the thread began on */
	FT_PLAN_PC,
	FT_PLAN_SP,
	FT_PLAN_FP,
	FT_PLAN_CHOSEN,	  /* the thread's register that the plan names */
	FT_PLAN_ARGUMENT, /* at a hooked function, the one that the hook names; else 0 */
	FT_PLAN_NEAR_END, /* becomes 1 when only an eighth of the plan's steps are left */
	FT_PLAN_FREE,
};

/* Below, A is the register `a`, and B is the register `b` plus `number`. */
enum ft_plan_operation {
	FT_PLAN_END,
	FT_PLAN_LOAD,  /* to = `size` bytes at A + B, which are kept; 0 if they cannot be read */
	FT_PLAN_PEEK,  /* the same, but they are not kept */
	FT_PLAN_KEEP,  /* keeps B bytes at A, but at most `size` */
	FT_PLAN_MARK,  /* hashes A into the thread's mark: see struct ft_thread */
	FT_PLAN_FOUND, /* keeps A as what the thread's search of the list at B has found */
	FT_PLAN_KEEP_ONCE, /* keeps those of B bytes at A that no recent sample has; to = how many
			    */
	FT_PLAN_REGISTER,  /* to = the register whose number is A + B */
	FT_PLAN_ADD,	   /* to = A + B, and so on */
	FT_PLAN_SUBTRACT,
	FT_PLAN_MULTIPLY,
	FT_PLAN_AND,
	FT_PLAN_SHIFT_LEFT,
	FT_PLAN_SHIFT_RIGHT,
	FT_PLAN_IF_EQUAL, /* goes to the step `size` if A == B */
	FT_PLAN_IF_UNEQUAL,
	FT_PLAN_IF_BELOW, /* unsigned */
	FT_PLAN_IF_SEEN,  /* if this step has had the same A and B in this walk; it may forget */
	FT_PLAN_IF_KNOWN, /* if a profile has the frames of the place A, B: see user/runtime/memo.h
			   */
};

struct ft_plan_step {
	__u8 operation, to, a, b;
	__u32 size;
	__s64 number;
};

/* The table of plans has one for each struct ft_file_id that is an interpreter. */
struct ft_plan {
	__u64 code_shift; /* an address of code in the file, less its offset there */
	__u64 chosen_slot;
	struct ft_plan_step steps[FT_PLAN_STEPS];
};

struct ft_block {
	struct ft_piece piece;
	__u8 bytes[FT_BLOCK_SIZE];
};

/*
 * If each thread kept the whole list of threads that it has searched for itself, a thousand would
 * keep a million blocks. So it keeps only the result: as the first word of a block at this address,
 * which no process can have.
 */
#define FT_FOUND_AREA (1ULL << 63)

static inline __u64 ft_found_address(__u64 thread_pointer, __u64 list)
{
	const __u64 odd = 0xff51afd7ed558ccdULL, hash = (thread_pointer * odd + list) * odd;

	return FT_FOUND_AREA + (hash >> 16) * FT_BLOCK_SIZE;
}

/* The sampler has a table of the places whose frames user space knows. A slot has one's key. */
#define FT_KNOWN_PLACES (1 << 16)

static inline __u64 ft_known_key(__u32 pid, __u64 a, __u64 b)
{
	const __u64 odd = 0xff51afd7ed558ccdULL;

	return ((pid * odd + b) * odd + a) * odd | 1;
}

static inline __u32 ft_known_slot(__u64 key)
{
	return (key >> 40) & (FT_KNOWN_PLACES - 1);
}
