/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What bpf/inspect.bpf.c tells of a live process. The conventions of records.h hold. */
#pragma once

#include "records.h"

#define FT_WAIT_FRAMES 48

/* Saved crashes hold these numbers: add only at the end. */
enum ft_thread_state {
	FT_STATE_UNKNOWN,
	FT_STATE_RUNNING, /* or ready to */
	FT_STATE_SLEEPING,
	FT_STATE_UNINTERRUPTIBLE,
	FT_STATE_STOPPED,
	FT_STATE_TRACED,
	FT_STATE_EXITED,
	FT_STATE_FROZEN, /* with its cgroup */
	FT_STATES,
};

struct ft_live_thread {
	struct ft_header header;
	__u32 ns_tid; /* the one that it sees as its own */
	__u32 state;
	__u32 off_cpu; /* for as long as this record was being filled in */
	__u32 kernel_depth;
	__u64 switches;		    /* how often it has left a CPU */
	__u64 run_time, queue_time; /* in all: on a CPU, and ready but kept waiting for one */
	__u64 idle_time;	    /* since it last ran, or 0 if that is not known */
	struct ft_regs regs;
	__u64 kernel_frames[FT_WAIT_FRAMES]; /* innermost first */
};

/* Of the first thread listed that still had its memory. */
struct ft_live_process {
	__u32 tid, thread_count;
	__u32 mappings_busy; /* a thread has its mmap lock for writing, or is waiting for it */
	__u64 execs;
	__u64 stack_start, heap_start, heap_end, vdso;
	__u64 arguments_start, arguments_end, environment_end;
	__u64 auxv[FT_AUXV_WORDS];
};

struct ft_live_mapping {
	__u64 start, end, offset;
	__u32 flags; /* enum ft_mapping_flags */
	__u32 dont_dump;
	struct ft_file_id id;
};

struct ft_live_socket {
	__u32 fd;
	__u16 family, type;
	__u16 port, peer_port; /* the second in network order */
	__u32 peer_pid;	       /* of a Unix socket */
	__u8 address[16], peer_address[16];
	char path[108]; /* a Unix socket's, or else its peer's */
};
