/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The part of kernel_types.h that is specific to arm64. */
#pragma once

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
	unsigned long fault_code;
};

struct bpf_ringbuf {
	unsigned long consumer_pos;
};

/* A ring has that word at the start of its second page, so loading makes this a constant. */
#define FT_PAGE_SIZE ((__u64)bpf_core_field_offset(struct bpf_ringbuf, consumer_pos))

/* Keeps reads in order with reads, and writes with writes. Only an atomic operation does that. */
#define ORDER_ACCESSES()                                    \
	({                                                  \
		volatile __u64 unused = 0;                  \
		(void)__sync_lock_test_and_set(&unused, 0); \
	})
