// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * Runs on each CPU's timer. If it has interrupted a watched process, it copies that thread's
 * registers and the part of its stack that is in use, for user space to unwind, and what an
 * interpreter's plan asks for.
 */
#include "capture_plan.h"

/* User space writes it. */
__u64 known_places[FT_KNOWN_PLACES];
#define WALK_KNOWN_PLACES known_places

#include "machine.bpf.h"
#include "scope.bpf.h"
#include "stack.bpf.h"
#include "stacks.h"
#include "user_memory.bpf.h"
#include "walker.bpf.h"

#define PF_FORKNOEXEC 0x40

#define MAX_SCANNED_PAGES 512
/* For a stack whose end we do not know: a coroutine's, a signal handler's, or a very deep one. */
#define UNBOUNDED_STACK_SIZE (64ULL << 10)
#define STACK_ROOM (64 * FT_LARGEST_PIECE)
#define WALKED_BLOCKS 1024
#define ROOM (STACK_ROOM + WALKED_BLOCKS * sizeof(struct ft_block))

const volatile __u64 wakeup_level = 1 << 20;
const volatile __u32 held_command = 0;

__u64 lost_samples;

RING(sample_ring, 8 << 20);

struct draft {
	__u64 cursor, end, size;
	struct walk walk;
	struct ft_sample sample;
	__u8 room[ROOM];
};

/* One for each CPU. They are too large for a per-CPU array. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct draft));
} drafts SEC(".maps");

static __always_inline struct draft *current_draft(void)
{
	return bpf_map_lookup_elem(&drafts, &(__u32){ bpf_get_smp_processor_id() });
}

static __always_inline bool emit_block(struct walk *w)
{
	struct draft *draft = current_draft();
	__u64 used = draft ? draft->size : ROOM;

	if (!draft || used > ROOM - sizeof(w->block))
		return false;
	bpf_probe_read_kernel(draft->room + used, sizeof(w->block), &w->block);
	draft->size += sizeof(w->block);
	return true;
}

static long copy_next_piece(__u32 index, struct draft **context)
{
	struct draft *draft = *context;
	__u64 used = draft->size;

	if (draft->cursor >= draft->end || used > STACK_ROOM - FT_LARGEST_PIECE)
		return 1;
	draft->size += copy_piece((void *)draft->room + used, &draft->cursor, draft->end);
	return 0;
}

static __always_inline void copy_user_stack(struct draft *draft, struct task_struct *task)
{
	struct ft_stack *stack = &draft->sample.stack;
	__u64 size;

	copy_regs(&stack->regs, user_regs(typed_task()), typed_task());
	stack->first_sp = KERNEL_READ(task, mm, start_stack);
	draft->cursor = stack->regs.slot[FT_SP] - FT_RED_ZONE;
	size = stack_extent(draft->cursor, stack->regs.slot[FT_TLS], stack->first_sp);
	draft->end =
		draft->cursor +
		(size <= (MAX_SCANNED_PAGES - 1) * FT_CHUNK_SIZE ? size : UNBOUNDED_STACK_SIZE);
	bpf_loop(MAX_SCANNED_PAGES, copy_next_piece, &draft, 0);
	draft->walk.header.pid = draft->sample.header.pid;
	draft->walk.is_sample = true;
	if (walk_begin(&draft->walk, WALKED_BLOCKS))
		walk_from(&draft->walk, &stack->regs);
}

static __always_inline bool has_user_stack(struct task_struct *task)
{
	__u64 sp = user_regs(typed_task())->slot[FT_SP];

	/* A worker that the kernel adds to a process, as for io_uring, has no registers. */
	if ((KERNEL_READ(task, flags) & PF_KTHREAD) || !sp)
		return false;
	/* In an exec, the new memory first has no code, and then code that is not yet announced. */
	return KERNEL_READ(task, mm, start_code) &&
	       !(BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) &&
		 sp == KERNEL_READ(task, mm, start_stack));
}

static __always_inline bool is_sampled(struct task_struct *task)
{
	__u32 pid = visible_pid(task);

	if (KERNEL_READ(task, flags) & PF_KTHREAD)
		return scope == FT_SCOPE_HOST && pid;
	/* Until its exec, a command that we launch is a copy of ourselves. */
	if (pid == held_command && (KERNEL_READ(task, group_leader, flags) & PF_FORKNOEXEC))
		return false;
	return current_process();
}

SEC("perf_event")
int on_timer(void *context)
{
	struct task_struct *task = current_task();
	struct draft *draft = current_draft();
	struct ft_sample *sample;
	__u64 size, wakeup;
	long kernel_size;

	if (!draft || !is_sampled(task))
		return 0;
	sample = &draft->sample;
	fill_header(&sample->header, FT_SAMPLE, task, &(struct ft_process){});
	kernel_size =
		bpf_get_stack(context, sample->kernel_frames, sizeof(sample->kernel_frames), 0);
	sample->kernel_depth = kernel_size > 0 ? (__u64)kernel_size / sizeof(__u64) : 0;
	draft->size = 0;
	sample->has_user_stack = has_user_stack(task);
	if (sample->has_user_stack)
		copy_user_stack(draft, task);

	size = draft->size;
	wakeup = bpf_ringbuf_query(&sample_ring, BPF_RB_AVAIL_DATA) >= wakeup_level
			 ? BPF_RB_FORCE_WAKEUP
			 : BPF_RB_NO_WAKEUP;
	if (size > ROOM || bpf_ringbuf_output(&sample_ring, sample, sizeof(*sample) + size, wakeup))
		__sync_fetch_and_add(&lost_samples, 1);
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
