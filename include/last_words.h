/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a process writes to its standard error, and the calls by which it reports a fatal error. */
#pragma once

#include "records.h"

#define FT_LAST_OUTPUT 4096 /* a power of two */
#define FT_TEXT_PIECE 1024
#define FT_MAX_MARKERS 16
#define FT_LINE_MARKER 0 /* the place of the one with FT_MARKER_IN_LINE */

enum ft_marker_flags {
	FT_MARKER_STACK = 1,	   /* copy the thread's stack */
	FT_MARKER_STDOUT = 2,	   /* it counts on standard output too */
	FT_MARKER_MAIN_THREAD = 4, /* it counts only there */
	/* It has 4 bytes, and may be anywhere near the start of a write that is not indented. */
	FT_MARKER_IN_LINE = 8,
};

/* A write that begins with these bytes is a fatal call. A shorter marker is the whole write. */
struct ft_marker {
	__u64 bytes; /* padded with zeroes */
	__u64 flags;
};

/* A hook's cookie has these flags, and in its low byte the index of an argument. */
enum ft_hook_flags {
	FT_HOOK_PRINTS = 1 << 8,   /* that argument points to the address and the size of a text */
	FT_HOOK_YIELDS = 1 << 9,   /* it no longer counts once a marker has copied a stack */
	FT_HOOK_FOLLOWS = 1 << 10, /* copy what the top of the stack points to, which is slow */
};

/* The FT_MEMORY records of a fatal call follow it, with its time and a tid of 0. */
struct ft_fatal_call {
	struct ft_header header;
	struct ft_regs regs;
	__u64 argument; /* 0 at a write */
	__u32 has_stack;
	__u32 stack_lost; /* it was wanted, but the buffer was crowded */
};

/* After those. */
struct ft_fatal_call_end {
	struct ft_header header;
	__u64 script_mark;
};

#define FT_NOT_STDERR (~0ULL)

/*
 * FT_TEXT is from around a fatal call, FT_SIGNAL_TEXT from before a handler of an abort or a trap
 * could add to it, and FT_LAST_TEXT from the end. Unreadable bytes are 0.
 */
struct ft_text {
	struct ft_header header;
	__u64 offset; /* in all that the process has written, or FT_NOT_STDERR */
	/* The last run of writes by one thread with no long pause: its start, and when it ended. */
	__u64 run_offset, run_time;
	__u32 run_tid;
	__u32 size;
	char bytes[FT_TEXT_PIECE];
};
