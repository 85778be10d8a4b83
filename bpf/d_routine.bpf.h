/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How a routine is written. It takes its memory and four numbers, puts its result in that memory,
 * and returns a fault or 0. It is verified once for a program, however often it is called.
 *
 * A loop keeps all of its state in that memory. The verifier does not track it, and so checks the
 * loop's body only once. An index is masked where it is used.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "d_records.h"

/* Returns whether the firing's budget has run out. That stops every loop, and is a fault. */
static __always_inline bool spend(struct d_work *w, __s64 cost)
{
	return (w->budget -= cost) < 0;
}

static __always_inline long finish_routine(struct d_work *w, long fault)
{
	return spend(w, D_COST_OF_ROUTINE) ? D_FAULT_BUDGET : fault;
}

#define ROUTINE(name, a, b, c, d)                                                               \
	static __always_inline long name##_body(struct d_work *w, a, b, c, d);                  \
	__attribute__((noinline)) long name(struct d_work *w, __u64 first, __u64 second,        \
					    __u64 third, __u64 fourth)                          \
	{                                                                                       \
		return w ? finish_routine(w, name##_body(w, first, second, third, fourth)) : 0; \
	}                                                                                       \
	static __always_inline long name##_body(struct d_work *w, a, b, c, d)

#define ROUTINE1(name, a) ROUTINE(name, a, __u64 unused2, __u64 unused3, __u64 unused4)
#define ROUTINE2(name, a, b) ROUTINE(name, a, b, __u64 unused3, __u64 unused4)
#define ROUTINE3(name, a, b, c) ROUTINE(name, a, b, c, __u64 unused4)

/* The body of a loop, which returns true to stop. */
#define STEP(name)                                                                  \
	static __always_inline bool name##_body(struct d_work *w, __u32 index);     \
	static long name(__u32 index, struct d_work **w)                            \
	{                                                                           \
		return spend(*w, D_COST_OF_STEP) || name##_body(*w, index) ? 1 : 0; \
	}                                                                           \
	static __always_inline bool name##_body(struct d_work *w, __u32 index)

#define MAX_STEPS (1 << 23) /* bpf_loop()'s most, which no budget reaches */

static __always_inline void repeat(struct d_work *w, __u32 times, void *step)
{
	bpf_loop(times, step, &w, 0);
}

#define CONSTANT(name)                                                              \
	({                                                                          \
		__u64 constant;                                                     \
		asm("%0 = %1 ll" : "=r"(constant) : "i"(D_CONSTANT_MARK + (name))); \
		constant;                                                           \
	})

/* The last is twice as long, for a write at any offset and of any size. */
enum buffer {
	FIRST,
	SECOND,
	TOKENS,
	OUT,
};

static __always_inline __u64 masked(__u64 index)
{
	return index & (CONSTANT(D_BUFFER_SIZE) - 1);
}

static __always_inline __u8 *at(struct d_work *w, enum buffer buffer, __u64 index)
{
	return w->buffers + buffer * CONSTANT(D_BUFFER_SIZE) + masked(index);
}

static __always_inline long fault(struct d_work *w, enum d_fault kind, __u64 value)
{
	w->result = value;
	return kind;
}

static __always_inline long give(struct d_work *w, __u64 value)
{
	w->result = value;
	return D_FAULT_NONE;
}

static __always_inline long give_string(struct d_work *w, enum buffer buffer, __u64 start,
					__u64 end)
{
	*at(w, buffer, end) = '\0';
	return give(w, (__u64)at(w, buffer, start));
}

static __always_inline void put(struct d_work *w, __u8 byte)
{
	*at(w, OUT, w->end++) = byte;
}

/* Copies a string in, and gives its length. */
static __always_inline long load(struct d_work *w, enum buffer buffer, __u64 address, __u32 *length)
{
	long size = bpf_probe_read_kernel_str(at(w, buffer, 0), CONSTANT(D_STRING_SIZE) + 1,
					      (void *)address);

	if (size < 0)
		return fault(w, D_FAULT_ADDRESS, address);
	spend(w, D_COST_OF_SCAN(size));
	*length = size ? size - 1 : 0;
	return D_FAULT_NONE;
}

static __always_inline long load_first(struct d_work *w, __u64 address)
{
	return load(w, FIRST, address, &w->length);
}

static __always_inline long load_both(struct d_work *w, __u64 first, __u64 second)
{
	return load_first(w, first) ?: load(w, SECOND, second, &w->other_length);
}

/* 0 if it cannot be read. */
static __always_inline __u64 kernel_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}
