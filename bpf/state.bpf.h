/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The maps and globals that the programs share, and how they write to a stream. */
#pragma once

#include "last_words.h"
#include "oom_records.h"
#include "records.h"
#include "vma.bpf.h"

const volatile __u32 scope = FT_SCOPE_DESCENDANTS;
const volatile __u32 reports = 0; /* enum ft_reports */
const volatile __u32 history_size = 64;
const volatile __u32 control_wanted = 1;
const volatile __u64 probe_wakeup_level = 1 << 20;
const volatile __u64 lifecycle_ring_size = FT_CHUNK_SIZE;
const volatile __u64 crash_ring_size = FT_CHUNK_SIZE;
/* Nobody reads the timeline, so user space needs to hear at once only of crashes. */
const volatile __u32 background = 0;
/* The hooks outlive the tracer, so there may be no reader for a long time. */
const volatile __u32 pinned = 0;

__u64 lost[FT_STREAMS];
__u64 lost_deaths; /* those of the lifecycle stream's losses that were a crash's exit */
__u64 handled_faults;
__u64 unwatched_processes; /* in scope, but the process table was full */
__u32 next_serial;

/* Set by locate_tracer(). */
__u32 tracer_level;
__u32 tracer_pid;
__u64 tracer_namespace;

#define RING(name, bytes)                           \
	struct {                                    \
		__uint(type, BPF_MAP_TYPE_RINGBUF); \
		__uint(max_entries, bytes);         \
	} name SEC(".maps")

/* Entries are allocated on use, so a large limit costs only its buckets. */
#define TABLE(name, key_type, value_type, limit)        \
	struct {                                        \
		__uint(type, BPF_MAP_TYPE_HASH);        \
		__uint(map_flags, BPF_F_NO_PREALLOC);   \
		__uint(max_entries, limit);             \
		__uint(key_size, sizeof(key_type));     \
		__uint(value_size, sizeof(value_type)); \
	} name SEC(".maps")

/* User space puts larger ones in their places. */
RING(probe_ring, FT_CHUNK_SIZE);
RING(lifecycle_ring, FT_CHUNK_SIZE);
RING(crash_ring, FT_CHUNK_SIZE);
RING(control_ring, FT_CHUNK_SIZE);

TABLE(processes, __u32, struct ft_process, FT_MAX_PROCESSES);

/* The source for new table entries that are too large for the stack. */
const volatile __u8 zeroes[5376];

#define SEEN_BLOCKS 512

/* Working memory that does not fit on the stack. */
struct scratch {
	/* The header of the capture's records, and what it has lost so far. */
	struct ft_header header;
	__u32 lost_records;
	__u32 busy; /* for an owner that can be preempted by itself */
	struct ft_regs regs;
	__u64 script_mark;

	struct vma_finder vmas;

	/* files.bpf.h: the state of a walk towards the root. */
	__u64 walk_node, walk_mount, root_dentry, root_mount;
	__u32 path_size;
	char path[2 * FT_PATH_SIZE];

	/* mappings.bpf.h and memory.bpf.h: the state of their loops. */
	__u64 cursor, cursor_end, last_file, secret_start, secret_end, stack_low, stack_high;
	__u64 stack_mapping_last, stack_flags;
	__u64 reach; /* how far past a pointer to copy */
	__u32 budget;
	bool partial, relocated;
	__u32 seen[SEEN_BLOCKS];
	__u64 words[FT_CHUNK_SIZE / 8];

	union {
		struct ft_exec exec;
		struct ft_mapped mapped;
		struct ft_signal signal;
		struct ft_oom oom;
		struct ft_death death;
		struct ft_thread thread;
		struct ft_fault fault;
		struct ft_mapping mapping;
		struct ft_memory memory;
		struct ft_history history;
		struct ft_unmappings unmappings;
		struct ft_storage storage;
		struct ft_text text;
		struct ft_fatal_call call;
		struct ft_fatal_call_end call_end;
		__u8 bytes[FT_LARGEST_RECORD];
	} record;
};

/* The kernel never runs a tracepoint's program twice at once on one CPU, but it may two others. */
enum scratch_owner {
	SCRATCH_EXEC,
	SCRATCH_MMAP_LOCK,
	SCRATCH_EXIT,
	SCRATCH_SIGNAL_SENT,
	SCRATCH_SIGNAL_TAKEN,
	SCRATCH_WRITE,
	SCRATCH_HOOK,
	SCRATCH_OWNERS,
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SCRATCH_OWNERS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

static __always_inline struct scratch *scratch_of(__u32 owner)
{
	return bpf_map_lookup_elem(&scratches, &owner);
}

/* Defines name_callback, for a bpf_loop() that calls name(scratch, index) until it gives 1. */
#define SCRATCH_LOOP(name)                                                 \
	static long name##_callback(__u32 index, struct scratch **scratch) \
	{                                                                  \
		return name(*scratch, index) ? 1 : 0;                      \
	}

#define REPEAT(count, name, s)                                 \
	({                                                     \
		struct scratch *context = (s);                 \
		bpf_loop(count, name##_callback, &context, 0); \
	})

static __always_inline void count_lost(enum ft_stream stream)
{
	__sync_fetch_and_add(&lost[stream], 1);
}

static __always_inline __u64 lifecycle_ring_eighths(void)
{
	return bpf_ringbuf_query(&lifecycle_ring, BPF_RB_AVAIL_DATA) / (lifecycle_ring_size / 8);
}

/* A wake-up costs more than all else that we do to a fork and an exec. */
static __always_inline bool emit_essential_lifecycle(void *record, __u64 size, bool urgent)
{
	__u64 flags = 0;

	if (background)
		flags = urgent || lifecycle_ring_eighths() ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
	if (!bpf_ringbuf_output(&lifecycle_ring, record, size, flags))
		return true;
	count_lost(FT_STREAM_LIFECYCLE);
	return false;
}

/* With no reader, everyday forks would fill the ring. Its last eighth is for crashes' exits. */
static __always_inline void emit_lifecycle(void *record, __u64 size, bool urgent)
{
	if (pinned && lifecycle_ring_eighths() >= 7)
		count_lost(FT_STREAM_LIFECYCLE);
	else
		emit_essential_lifecycle(record, size, urgent);
}

static __always_inline void emit_control(void *record, __u64 size)
{
	if (control_wanted && bpf_ringbuf_output(&control_ring, record, size, 0))
		count_lost(FT_STREAM_CONTROL);
}

/* How full the crash ring is, in eighths. Optional parts of a capture give way as it fills. */
static __always_inline __u64 crash_ring_eighths(void)
{
	return bpf_ringbuf_query(&crash_ring, BPF_RB_AVAIL_DATA) / (crash_ring_size / 8);
}

/* To wake the reader costs more than a record, so most do that only if the ring is filling. */
static __always_inline bool output_capture(void *record, __u64 size, bool wakes)
{
	__u64 flags = wakes || crash_ring_eighths() ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;

	return !bpf_ringbuf_output(&crash_ring, record, size, flags);
}

/* In the background, the reader waits for the process's exit. */
static __always_inline void emit_essential(struct scratch *s, __u64 size)
{
	if (!output_capture(&s->record, size, !background))
		s->lost_records++;
}

/* The last eighth is kept for the small records that say who died, where and of what. */
static __always_inline void emit_capture(struct scratch *s, __u64 size)
{
	if (crash_ring_eighths() >= 7 || !output_capture(&s->record, size, false))
		s->lost_records++;
}
