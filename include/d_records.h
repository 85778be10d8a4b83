/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The memory that a compiled D script, its routines and user space share. */
#pragma once

#include "capture_plan.h"
#include "stacks.h"

/* The values are D's DTRACEFLT_ constants. */
enum d_fault {
	D_FAULT_NONE = 0,
	D_FAULT_ADDRESS = 1,
	D_FAULT_OPERATION = 3,
	D_FAULT_DIVIDE = 4,
	D_FAULT_SCRATCH = 5,
	D_FAULT_SIZE = 10,
	D_FAULT_INDEX = 11,
	D_FAULT_BUDGET = 12, /* ours, and no script sees it */
};

enum d_phase {
	D_STARTING,
	D_RUNNING,
	D_STOPPED,
};

enum d_drop {
	D_DROP_RECORD,
	D_DROP_AGGREGATION,
	D_DROP_VARIABLE,
	D_DROP_SPECULATION,
	D_DROP_FIRING, /* no frame was free */
	D_DROP_KINDS,
};

/* What user space keeps up to date for dlang/library, which has these numbers too. */
enum d_system_value {
	D_SYSTEM_LOADS, /* three, times 65536 */
	D_SYSTEM_LAST_PID = 3,
	D_SYSTEM_FREE_PAGES,
	D_SYSTEM_SWAP_PAGES,
	D_SYSTEM_FREE_SWAP_PAGES,
	/* For each of 1024 CPUs, two bytes: its package and its NUMA node, each plus 1. */
	D_SYSTEM_TOPOLOGY,
	D_SYSTEM_VALUES = D_SYSTEM_TOPOLOGY + 256,
};

/* The start of the globals map. Speculations, variables, strings and slots follow it. */
struct d_globals {
	__u32 phase;
	__s32 exit_status;
	/* Aggregations are keyed by it, so raising it lets user space take all that came before. */
	__u32 epoch;
	__u32 speculation_serial;
	__u64 wakeup_level;
	__u64 new_aggregation_keys;
	__u64 system[D_SYSTEM_VALUES];
	__u64 drops[][D_DROP_KINDS]; /* for each CPU */
};

#define D_ERROR_ARGS 6

/*
 * The start of a frame, which holds what one firing needs. A firing claims one from a pool, since
 * it can be interrupted by another on the same CPU.
 */
struct d_frame {
	__u64 busy;
	__u64 index; /* in the pool */
	__u64 cpu;
	__u64 passed_over; /* frames of this CPU that were busy, as when a firing is interrupted */
	__u64 word;	   /* a pointer that is stored here is read back as a plain number */
	__u64 scratch_used;
	__u64 scratch_start; /* of the current clause's part */
	__u64 moment; /* 0 until the firing has epochs of its own: see user/dlang/emit/epoch.c */
	__u64 error_args[D_ERROR_ARGS];
};

/* A routine's own memory, in the frame. `buffers` is D_WORK_BUFFERS of D_BUFFER_SIZE bytes. */
struct d_work {
	__u64 result; /* a number, a string's address, or the value that a fault is about */
	__u64 values[3];
	__s64 budget;	     /* what the firing may still spend: see user/dlang/emit/budget.c */
	struct ft_regs regs; /* of a process's probe, if the script reads any arguments */
	__u32 at, length, other_length, start, end;
	__u32 token_at; /* where strtok() goes on, plus 1; or 0 */
	__u8 buffers[];
};

#define D_WORK_BUFFERS 5

/* What work is taken to cost, in ns. Each is about twice what it has been seen to take. */
#define D_COST_OF_INSTRUCTION 8
#define D_COST_OF_STEP 24
#define D_COST_OF_KERNEL_STEP 600 /* that follows some of the kernel's pointers */
#define D_COST_OF_ROUTINE 100
#define D_COST_OF_MAP_CALL 100
#define D_COST_OF_BLOCK 300 /* that jstack() keeps, and sends */
#define D_COST_OF_FAULT 2000
#define D_COST_OF_STACK 25000
#define D_COST_OF_SCAN(size) (2 * (__s64)(size)) /* byte by byte, or with a hash */
#define D_COST_OF_COPY(size) ((__s64)(size) >> 1)

/* jstack() adds blocks to the copy of a stack. While it does, it needs some more of the record. */
#define D_WALKED_BLOCKS 512
#define D_WALKED_SIZE (D_WALKED_BLOCKS * sizeof(struct ft_block))
#define D_WALK_SIZE (D_WALKED_SIZE + (22 << 10))
#define D_CALL_OF_WALKER 0x7fffffff /* a call's target, until user/drun/walker.h links it */

/* A routine loads D_CONSTANT_MARK plus one of these, and the compiler puts in the value. */
enum d_constant {
	D_STRING_SIZE,
	D_BUFFER_SIZE,	 /* a power of two, above the string size */
	D_RECORD_OFFSET, /* from the start of struct d_work */
	D_RECORD_SIZE,
	D_OFFSET_DENTRY_PARENT,
	D_OFFSET_DENTRY_NAME,
	D_OFFSET_QSTR_NAME,
	D_OFFSET_MOUNT_MNT,
	D_OFFSET_MOUNT_PARENT,
	D_OFFSET_MOUNT_POINT,
	D_OFFSET_TASK_PARENT,
	D_OFFSET_TASK_LEADER,
	D_OFFSET_TASK_PID,
	D_OFFSET_TASK_MM,
	D_OFFSET_TASK_THREAD,
	D_OFFSET_THREAD_POINTER,
	D_OFFSET_MM_START_STACK,
	D_OFFSET_PID_LEVEL,
	D_OFFSET_PID_NUMBERS,
	D_OFFSET_CGROUP_NODE,
	D_OFFSET_CSS_PARENT,
	D_OFFSET_NODE_ID,
	D_CONSTANTS,
};

#define D_CONSTANT_MARK (0x0d0c0d0cULL << 32)

/*
 * One place where a probe fires. It is followed by a bit for each description that its hook serves,
 * and then by whichever of its arguments and names the script uses.
 */
struct d_site {
	__u32 id;
	__u32 probe_id;
	__u64 flags;
};

enum d_site_flag {
	D_SITE_AT_FUNCTION_EDGE = 1, /* its first or last instruction */
	D_SITE_KEEPS = 2,   /* its first three arguments, for the thread's next site that recalls */
	D_SITE_RECALLS = 4, /* it has those arguments, and fires only if there are some */
	D_SITE_OF_LOCK = 8, /* it recalls only if the function has returned 0 */
	D_SITE_ON_FAILURE = 16, /* or only if it has not */
	D_SITE_OF_RWLOCK = 32,
};

#define D_NAME_SIZE 128

struct d_record {
	__u32 clause;
	__u32 site;
	__u32 cpu;
	__u32 speculation; /* its serial, or 0 */
};

#define D_FAULT_RECORD 0xffffffffU

struct d_fault_record {
	struct d_record header;
	__u64 args[D_ERROR_ARGS];
};

/* Which of a fault's arguments is which. The first is ours: a script reads it as 0. */
enum d_error_arg {
	D_ERROR_LINE,
	D_ERROR_PROBE,
	D_ERROR_CLAUSE,
	D_ERROR_PC,
	D_ERROR_FAULT,
	D_ERROR_VALUE,
};

/* The script's own keys follow. A histogram has an entry for each bucket, by its least value. */
struct d_aggregation_key {
	__u16 aggregation;
	__u16 cpu;
	__u32 epoch;
	__s64 bucket;
};

/* It begins as zeroes, so min() and max() keep their value under D_MIN_MASK and D_MAX_MASK. */
struct d_aggregation_value {
	__u64 total;
	__u64 count;
	__u64 squares_low, squares_high;
};

/* An entry that is not in a map: see user/dlang/emit/slots.c. User space takes it and zeroes it. */
struct d_aggregation_slot {
	__u64 tag; /* its epoch plus 1, or 0 if the slot is free */
	struct d_aggregation_value value;
	__u64 words[]; /* some of its key's; the others are 0 */
};

#define D_MAX_MASK (1ULL << 63)
#define D_MIN_MASK (~D_MAX_MASK)
