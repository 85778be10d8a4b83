/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reading the kernel's structures, in ways that cost the verifier little. */
#pragma once

#include "kernel_types.h"

/*
 * The verifier checks a global function once, whatever calls it, which keeps start-up short. It
 * does so without knowing the caller, so such a function has to test its pointers for NULL.
 * Calls, with those of bpf_loop(), may nest only eight deep.
 *
 * Nor does the caller's check know what it returns. It is weak so that the compiler does not
 * either, and keeps the caller's tests of that value.
 */
#define VERIFIED_ONCE __attribute__((noinline, weak))

/* Older verifiers refuse some of the shapes that clang gives a loop, so no loop is left to it. */
#define UNROLLED _Pragma("clang loop unroll(full)")

/* Keeps the compiler from dropping or moving a bound that the verifier has to see. */
#define KEEP(variable) asm volatile("" : "+r"(variable))

/*
 * Whether a variable lies in a range, ends included. The compiler would fold the two tests into one
 * on a copy, less `low`, from which older verifiers learn nothing of the variable itself.
 */
#define IS_WITHIN(variable, low, high)           \
	({                                       \
		bool reaches_low;                \
		KEEP(variable);                  \
		reaches_low = variable >= (low); \
		reaches_low && ({                \
			KEEP(variable);          \
			variable <= (high);      \
		});                              \
	})

#define MEMBER_ADDRESS(base, type, member) ((__u64)(base) + bpf_core_field_offset(type, member))

/* 0 if it cannot be read. */
VERIFIED_ONCE __u64 kernel_number(__u64 address, __u64 size)
{
	__u64 number = 0;

	KEEP(size);
	if (size <= sizeof(number))
		bpf_probe_read_kernel(&number, size, (void *)address);
	return number;
}

/*
 * KERNEL_READ(task, mm, brk) is task->mm->brk, as with BPF_CORE_READ() but in half as many
 * instructions. To the verifier, the first pointer has to be a plain number.
 */
#define KERNEL_READ(...) READ_CHOICE(__VA_ARGS__, READ_3, READ_2, READ_1, )(__VA_ARGS__)
#define READ_CHOICE(base, a, b, c, chosen, ...) chosen
#define READ_1(base, a) ((typeof((base)->a))kernel_number((__u64)(&(base)->a), sizeof((base)->a)))
#define READ_2(base, a, b) READ_1(READ_1(base, a), b)
#define READ_3(base, a, b, c) READ_1(READ_2(base, a, b), c)

static __always_inline __u64 kernel_word(__u64 address)
{
	return kernel_number(address, sizeof(__u64));
}

/* For KERNEL_READ(). */
static __always_inline struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

/* For reading its own members directly. */
static __always_inline struct task_struct *typed_task(void)
{
	return bpf_get_current_task_btf();
}
