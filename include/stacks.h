/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Copies of a living thread's stack. The conventions of records.h hold. */
#pragma once

#include "records.h"

#define FT_KERNEL_FRAMES 127

/* It ends its record, and a run of struct ft_piece follows it. */
struct ft_stack {
	struct ft_regs regs;
	__u64 first_sp; /* that the process began with */
};

struct ft_sample {
	struct ft_header header;
	__u32 has_user_stack; /* not a kernel thread, nor between two programs, nor exiting */
	__u32 kernel_depth;
	__u64 kernel_frames[FT_KERNEL_FRAMES]; /* innermost first */
	struct ft_stack stack;
};
