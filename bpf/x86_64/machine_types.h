/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The part of kernel_types.h that is specific to x86-64. */
#pragma once

struct thread_struct {
	unsigned long fsbase, trap_nr, error_code;
};

#define FT_PAGE_SIZE 4096ULL

/* Keeps reads in order with reads, and writes with writes. This CPU does that by itself. */
#define ORDER_ACCESSES() asm volatile("" : : : "memory")
