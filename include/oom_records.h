/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the kernel side sends, on the crash stream, when the OOM killer picks a watched process. */
#pragma once

#include "records.h"

#define FT_OOM_LARGEST 5

/* The tid of the FT_MAPPING and FT_MEMORY records that are the trigger's, not the victim's. */
#define FT_TRIGGER_TID (~0U)

/* Saved crashes hold these numbers: add only at the end. */
enum ft_oom_flags {
	FT_OOM_IN_CGROUP = 1, /* its limit was reached */
	FT_OOM_IN_HOST = 2,
	FT_OOM_HAS_SPLIT = 4,
	FT_OOM_WHOLE_GROUP = 8,	     /* by memory.oom.group */
	FT_OOM_TRIGGER_OUTSIDE = 16, /* the cgroup */
	FT_OOM_BY_ITSELF = 32,	     /* the trigger is a thread of the victim */
};

struct ft_oom_process {
	__u64 rss;
	__u32 pid;
	char comm[FT_COMM_SIZE]; /* empty in an unused entry */
};

/* Of the cgroup or the host that ran out. Sizes are in bytes, and `file` leaves out `shmem`. */
struct ft_oom_state {
	__u64 limit, usage, anon, file, shmem;
	struct ft_oom_process trigger;		       /* whose allocation could not be met */
	struct ft_oom_process largest[FT_OOM_LARGEST]; /* in no order */
	__u32 trigger_tid;
	__u32 flags;
};

struct ft_oom {
	struct ft_header header;
	struct ft_oom_state state;
	__u64 rss;
	__s32 score_adjustment;
	__u32 has_stack; /* the trigger's code mappings and stack follow */
	struct ft_regs trigger_regs;
	__u32 path_size; /* of the cgroup */
	char path[];
};
