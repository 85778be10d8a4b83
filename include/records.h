/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The records that the kernel side writes, and the tables that user space fills for it.
 * Both sides are built together. But pinned hooks (kernel/pinned.h) leave records for a later
 * daemon, so raise FT_RECORDS_VERSION whenever the layout or the meaning of one changes.
 *
 * Pids and tids are those of the tracer's PID namespace. Times are CLOCK_MONOTONIC.
 * A path is a list of NUL-terminated components, the last component first.
 */
#pragma once

#include "machine.h"

#define FT_RECORDS_VERSION 1

#define FT_COMM_SIZE 16
#define FT_PATH_SIZE 4096
#define FT_MAX_CGROUP_DEPTH 64
#define FT_ARGV_SIZE 8192
#define FT_SENDER_ARGV_SIZE 1024
#define FT_LARGEST_RECORD (1024 + FT_PATH_SIZE + FT_ARGV_SIZE)
#define FT_AUXV_WORDS 48
#define FT_MAX_ARGS 12
#define FT_PROBE_DATA_SIZE 896
#define FT_MAX_HISTORY 4096
#define FT_LANES 32 /* see history.bpf.h; a power of two */
#define FT_LANE_EVENTS 16
#define FT_MAX_PROBES 16384
#define FT_MAX_SITES 65536
#define FT_MAX_PROCESSES 32768
#define FT_HANDLED_FAULTS 8 /* a power of two */
#define FT_UNMAPPINGS 32    /* likewise */

enum ft_stream {
	FT_STREAM_PROBES,
	FT_STREAM_LIFECYCLE,
	FT_STREAM_CRASHES,
	FT_STREAM_CONTROL, /* a copy of what the arming thread needs from the lifecycle stream */
	FT_STREAMS,
};

enum ft_scope {
	FT_SCOPE_DESCENDANTS,
	FT_SCOPE_CGROUPS,
	FT_SCOPE_HOST,
};

enum ft_record_type {
	FT_PROBE = 1,

	FT_FORK,
	FT_EXEC,
	FT_MAPPED,
	FT_SIGNAL,
	FT_EXIT,
	FT_ANCHOR_EXIT, /* the thread that the process's probes are attached through has ended */
	FT_HELD,	/* the process waits to be armed; see unarmed.bpf.h */
	FT_ENTER,	/* moved into a watched cgroup */
	FT_LEAVE,

	FT_DEATH,
	FT_THREAD,
	FT_FAULT,
	FT_MAPPING,
	FT_MEMORY,
	FT_HISTORY,
	FT_UNMAPPED,
	FT_STORAGE,
	FT_OOM,		   /* in oom_records.h */
	FT_DONTDUMP_STACK, /* a struct ft_memory */
	FT_TEXT,	   /* these five are in last_words.h */
	FT_SIGNAL_TEXT,
	FT_LAST_TEXT,
	FT_FATAL_CALL,
	FT_FATAL_CALL_END,

	/* On the lifecycle stream too. The first three are a struct ft_mapped, with its address. */
	FT_CODE_FILE,
	FT_CODE_ANONYMOUS,
	FT_CODE_VDSO,
	FT_CODE_UNLISTED, /* a header: there is new code among too many mappings to search */

	FT_SAMPLE,
};

struct ft_header {
	__u64 time;
	__u32 type;
	__u32 serial; /* tells apart processes that had the same pid */
	__u32 pid;
	__u32 tid;
	char comm[FT_COMM_SIZE];
};

/*
 * A file as the kernel knows it. stat() cannot stand in for this: it reports other device numbers
 * on btrfs and overlayfs. Size and mtime tell versions of one inode apart.
 * For a process's root directory, generation is the mount id and the version is zero.
 */
struct ft_file_id {
	__u64 inode;
	__u32 device;
	__u32 generation;
	__u64 size;
	__u64 mtime;
};

enum ft_cache_state {
	FT_NOT_CACHED,
	FT_CACHED,
	FT_CACHED_OTHER_ROOT,
	FT_CACHED_WITH_HOOK, /* which has to be armed in each process that maps the file */
};

/* The argument of the program that identifies one of the tracer's own descriptors. */
struct ft_identify {
	struct ft_file_id id;
	__s32 fd;
	__u32 as_root;
};

/* A watched process. User space adds the first ones, all zero. */
struct ft_process {
	__u64 events; /* probe hits so far, which places the next one in the history */
	__u32 serial;
	__u32 handled_signals; /* whether a fault signal has gone to a handler */
	__u32 captures;	       /* threads that began to capture themselves */
	__u32 lost_records;    /* of the capture */
	__u32 exits;
	__u32 has_threads; /* whether any has been given an entry in the table of threads */
	__u32 unmappings;  /* so far, which places the next one in its history of them */
	__u32 has_output;  /* whether it has an entry in the table of outputs */
	__u32 fatal_calls; /* whether it has made any */
	/* For each lane of history.bpf.h: 1 + its probe or 0, and its hits. */
	__u16 lane_probes[FT_LANES], lane_hits[FT_LANES];
	__u32 lanes_in_use; /* a bit for each that has rescued an event */
};

/* ---- Probes ---- */

enum ft_arg_flags {
	FT_ARG_AVAILABLE = 1,
	FT_ARG_MEMORY = 2, /* the operand is the value's address */
	FT_ARG_SIGNED = 4,
	FT_ARG_HIGH_BYTE = 8,
	FT_ARG_STRING = 16,
	FT_ARG_COUNTED = 32,  /* a string whose length is the next argument */
	FT_ARG_INDEX_32 = 64, /* only the low half of the index counts */
	FT_ARG_INDEX_SIGNED = 128,
};

/* The operand is displacement + slot[base] + slot[origin] + slot[index] * scale. */
struct ft_arg {
	__s64 displacement;
	__u8 base;
	__u8 origin; /* FT_PC for a symbol's address, FT_TLS, or FT_ZERO */
	__u8 index;
	__u8 scale;
	__u8 size;
	__u8 flags;
};

/* What the value of the index register adds to the operand. */
static inline __attribute__((always_inline)) __u64 ft_arg_index(const struct ft_arg *arg,
								__u64 value)
{
	if (arg->flags & FT_ARG_INDEX_32)
		value = arg->flags & FT_ARG_INDEX_SIGNED ? (__u64)(__s32)value : (__u32)value;
	return value * arg->scale;
}

struct ft_site {
	__u32 probe;
	__u16 arg_count;
	__u16 string_count;
	struct ft_arg args[FT_MAX_ARGS];
};

/* One for each PROVIDER:NAME, in memory that both sides map. */
struct ft_probe_state {
	__u64 hits;
	__u32 governed; /* count hits */
	__u32 muted;
};

/* A link's cookie. Later attachments have higher generations. Site 0 reports nothing. */
#define FT_COOKIE(site, generation) ((__u64)(generation) << 32 | (site))

/* data holds a word for each argument, then each readable string as a 16-bit length and bytes. */
struct ft_probe {
	struct ft_header header;
	__u32 site;
	__u16 unreadable; /* a bit for each argument */
	__u16 truncated;
	__u8 data[];
};

/* ---- Lifecycle ---- */

struct ft_fork {
	struct ft_header header;
	__u32 parent;
	__u32 parent_watched; /* not so for a child that starts in another cgroup */
};

/* text holds the path, then the arguments. */
struct ft_exec {
	struct ft_header header;
	struct ft_file_id root;
	__u32 path_size;
	__u32 argv_size;
	__u32 argv_truncated;
	__u16 by_other_thread;	/* than the main one, which ends all probe attachments */
	__u16 gained_privilege; /* or is otherwise not dumpable, which ends perf events */
	char text[];
};

#define FT_FD_NONE (-1)
#define FT_FD_EXE (-2)

/*
 * A file is being mapped as code. start is 0 where the kernel has yet to choose the address.
 * The path may be left out if user space has the file in its cache.
 */
struct ft_mapped {
	struct ft_header header;
	struct ft_file_id id;
	struct ft_file_id root;
	__u64 start;
	__u64 end;
	__u64 offset;
	__s32 fd;
	__u32 path_size;
	char path[];
};

/* If `described`, text holds the sender's program, cgroup and arguments. */
struct ft_signal {
	struct ft_header header;
	__s32 signal;
	__s32 code;
	__s32 child_status; /* for a SIGCHLD, if the child exited */
	__u32 ignored;
	__u32 from_process;
	__u32 from_oom_killer;
	__u32 sender_pid; /* 0 if outside the tracer's PID namespace */
	__u32 sender_uid;
	char sender_comm[FT_COMM_SIZE];
	__u16 described, argv_truncated;
	__u16 exe_size, cgroup_size, argv_size;
	char text[];
};

/* Every version reads this of every other: it, its header and FT_EXIT must never change. */
struct ft_exit {
	struct ft_header header;
	__u32 status; /* as wait() gives it */
	__u32 captured;
	__u32 lost_records;
	__u32 oom_victim;
	__u32 entry_kept; /* user space removes the ft_process once all threads are gone */
	__u32 unused;
	__u64 birth; /* see struct ft_death */
};

/* ---- Crashes ---- */

struct ft_siginfo {
	__u64 time;
	__u64 address;
	__s32 signal;
	__s32 code;
	__s32 syscall;
	__u32 audit_arch;
	__u32 trap; /* trap and error_code are stale unless the CPU raised this signal */
	__u32 error_code;
};

/* A fault signal that went to a handler. */
struct ft_handled_fault {
	struct ft_siginfo info;
	struct ft_regs regs;
	__u64 alt_start; /* the alternate stack that the handler moved to, if any */
	__u64 alt_end;
	__u32 recovered_before; /* the thread has recovered from a fault at this pc */
	__u32 finished;		/* its handler has returned */
};

/*
 * What a dying process's threads have in common. header.comm is the process's name. From pinned
 * hooks, its arguments follow its cgroup, since the reader may know nothing else of it.
 */
struct ft_death {
	struct ft_header header;
	struct ft_file_id root;
	struct ft_file_id exe;
	__u64 auxv[FT_AUXV_WORDS];
	__u64 stack_start;
	__u64 stack_limit;
	__u64 heap_start;
	__u64 heap_end;
	__u64 vdso;
	__u64 birth; /* the time of its fork, by which all hooks know it for the same process */
	__u32 status;
	__u32 ns_pid;
	__u32 uid;
	__u32 thread_count;
	__u32 mappings_partial;
	__u32 dumpable; /* by its own user */
	__u32 argv_size;
	__u32 cgroup_size;
	char cgroup[];
};

/* A thread at its end. It follows the thread's other records. */
struct ft_thread {
	struct ft_header header;
	struct ft_regs regs;
	struct ft_siginfo fatal; /* signal is 0 unless this thread took the fatal signal */
	__u64 blocked;
	__u64 script_mark; /* equal for threads at the same place in a script; 0 with no interpreter
			    */
	__u32 killed_by_seccomp;
	__u32 gave_up; /* it ended the process for a runtime's fatal error */
	__u32 ns_tid;  /* the one that it sees as its own */
};

/* A handled fault whose handler may still have been running when its thread ended. */
struct ft_fault {
	struct ft_header header;
	struct ft_handled_fault fault;
};

enum ft_mapping_flags {
	FT_MAP_READ = 1,
	FT_MAP_WRITE = 2,
	FT_MAP_EXEC = 4,
	FT_MAP_SHARED = 8,
	FT_MAP_FILE = 16,
	FT_MAP_UNLINKED = 32,
	/* For pages that the loader relocated and then made read-only: whether they still are. */
	FT_MAP_RELOCATED = 64,
	FT_MAP_RELOCATION_LOST = 128,
	FT_MAP_MOVED = 256, /* set by user space: a copy of the file's code, in other memory */
};

/* A file mapping with no path has that of the mapping before it. */
struct ft_mapping {
	struct ft_header header;
	struct ft_file_id id;
	__u64 ctime;
	__u64 start;
	__u64 end;
	__u64 offset;
	__u32 flags;
	__u32 path_size;
	char path[];
};

/* Part of one page of user memory. Its bytes follow it, padded to a multiple of 8. */
struct ft_piece {
	__u64 address;
	__u64 size;
};

#define FT_LARGEST_PIECE (sizeof(struct ft_piece) + FT_CHUNK_SIZE + 8)

struct ft_memory {
	struct ft_header header;
	struct ft_piece piece;
};

/*
 * One entry of the process's probe history, as it stood at header.time: the time of a fault, or
 * of the exit. A copy replaces the earlier one with the same tid and depth.
 */
struct ft_history {
	struct ft_header header;
	__u32 depth;
	__u32 size;
	__u8 probe[];
};

#define FT_HISTORY_AT_FATAL_SIGNAL FT_HANDLED_FAULTS
#define FT_HISTORY_AT_EXIT (FT_HANDLED_FAULTS + 1)

/* Saved crashes hold these numbers: add only at the end. */
enum ft_unmapping_call {
	FT_BY_MUNMAP,
	FT_BY_MREMAP, /* which may have left it where it was */
	FT_BY_BRK,
	FT_BY_SHMDT,
	FT_UNMAPPING_CALLS,
};

/* flags, was_tail and name are of the first mapping in the range. An unused entry has no time. */
struct ft_unmapping {
	__u64 time;
	__u64 start;
	__u64 end;
	__u32 tid;
	__u16 flags;
	__u8 call;
	__u8 was_tail;
	char name[64];
};

struct ft_unmappings {
	struct ft_header header;
	struct ft_unmapping entries[FT_UNMAPPINGS];
};

/* The file system of a file whose mapping raised SIGBUS. Sizes are in bytes. */
struct ft_storage {
	struct ft_header header;
	struct ft_file_id id;
	__u64 allocated;
	__u64 size; /* 0 unless it is a tmpfs with a limit */
	__s64 used; /* without what each CPU has yet to add */
	char type[16];
};

/* ---- Signals ---- */

#define FT_BIT(signal) (1ULL << ((signal)-1))
/* ILL, TRAP, BUS, FPE, SEGV and SYS: what an instruction can raise. */
#define FT_CPU_SIGNALS (FT_BIT(4) | FT_BIT(5) | FT_BIT(7) | FT_BIT(8) | FT_BIT(11) | FT_BIT(31))
/* With ABRT: a handler for one of these that ends the process is part of a crash. */
#define FT_FAULT_SIGNALS (FT_CPU_SIGNALS | FT_BIT(6))
/* With QUIT, XCPU and XFSZ, which dump core, and KILL. */
#define FT_CRASH_SIGNALS (FT_FAULT_SIGNALS | FT_BIT(3) | FT_BIT(24) | FT_BIT(25) | FT_BIT(9))

static inline int ft_signal_in(int signal, __u64 set)
{
	return signal >= 1 && signal <= 64 && (set & FT_BIT(signal));
}

/* The ends of a process that are reported only on request. */
enum ft_reports {
	FT_REPORT_EXIT = 1,   /* with any status but 0 */
	FT_REPORT_SIGNAL = 2, /* by any other signal */
};

/* status is as wait() gives it. */
static inline int ft_is_asked_for(int status, __u32 reports)
{
	return status && (reports & (status & 0x7f ? FT_REPORT_SIGNAL : FT_REPORT_EXIT));
}
