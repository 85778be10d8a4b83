/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The records of bpf/code.bpf.c and bpf/sample.bpf.c. The conventions of records.h hold. */
#pragma once

#include "records.h"

/* These share the lifecycle stream with those of enum ft_record_type. */
enum ft_code_record_type {
	FT_CODE_RESET = 64, /* a header: an exec has ended all of the process's mappings */
	FT_CODE_UNLISTED,   /* a header: there is new code among too many mappings to search */
	FT_CODE_FILE,	    /* this and the next two are a struct ft_mapped, with its address */
	FT_CODE_ANONYMOUS,
	FT_CODE_VDSO,
	FT_SAMPLE,
};

#define FT_KERNEL_FRAMES 127
#define FT_SAMPLE_PAGES 64
#define FT_SYMBOL_SIZE 256

/*
 * The resident pieces of the stack follow it. Piece i is what the page that is pages[i] pages above
 * that of stack_start has of the range from stack_start to stack_end.
 */
struct ft_sample {
	struct ft_header header;
	struct ft_regs regs;
	__u64 stack_start, stack_end;
	__u64 first_sp;	      /* that the process began with */
	__u16 has_user_stack; /* not a kernel thread, nor between two programs, nor exiting */
	__u16 kernel_depth;
	__u32 page_count;
	__u16 pages[FT_SAMPLE_PAGES];
	__u64 kernel_frames[FT_KERNEL_FRAMES]; /* innermost first */
};

/* What the program that names an address in the kernel is asked, and what it answers. */
struct ft_kernel_symbol {
	__u64 address;
	char text[FT_SYMBOL_SIZE]; /* NAME, or NAME [MODULE], or the address in hex */
};
