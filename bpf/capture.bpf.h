/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The capture of a crash. Each thread of the dying process captures itself on its way out: inside
 * do_exit(), with interrupts on, its user registers saved and its memory still there. That one
 * place serves a fatal signal, the siblings that it kills, and a handler that calls _exit().
 */
#pragma once

#include "faults.bpf.h"
#include "mappings.bpf.h"
#include "memory.bpf.h"
#include "output.bpf.h"
#include "storage.bpf.h"
#include "syscalls.bpf.h"
#include "unmappings.bpf.h"
#include "walker.bpf.h"

#define SIGABRT 6
#define SIGBUS 7
#define RLIMIT_STACK 3
#define MMF_DUMPABLE_MASK 3

#define SUSPECT_STACK_PAGES 256
#define SIBLING_STACK_PAGES 64
#define CROWDED_STACK_PAGES 8
#define WALKED_BLOCKS 4096
#define CROWDED_WALKED_BLOCKS 128
#define FARTHEST_STACK_PROBE (256 << 10)
#define STORM_SIBLING_STACK_PAGES 2
#define FOLLOWED_STACK_WORDS 512
#define FOLLOWED_TLS_WORDS 128
#define FOLLOWED_EVENTS 64
#define FOLLOWED_ARGUMENTS 4

static __always_inline int group_exit_status(struct task_struct *task)
{
	struct signal_struct *signal = KERNEL_READ(task, signal);

	return KERNEL_READ(signal, flags) & SIGNAL_GROUP_EXIT ? KERNEL_READ(signal, group_exit_code)
							      : -1;
}

/*
 * Any exit may be a handler's doing if the process has ever handled a fault, and a failing one may
 * follow from a fatal call.
 */
static __always_inline bool may_be_crash(struct task_struct *task, struct ft_process *process)
{
	int status = group_exit_status(task);

	return status >= 0 &&
	       (process->handled_signals || (status >> 8 && process->fatal_calls) ||
		ft_signal_in(status & 0x7f, FT_CRASH_SIGNALS) || ft_is_asked_for(status, reports) ||
		(status == GO_FATAL_STATUS &&
		 (may_be_go_thread(typed_task()) || is_go_giving_up(typed_task()))));
}

/* The kernel has kept this in the flags of the mm, which changed type, and then with the task. */
static __always_inline bool is_dumpable(struct task_struct *task, struct mm_struct *mm)
{
	__u64 flags;

	if (bpf_core_field_exists(task->exec_state))
		return KERNEL_READ(task, exec_state, dumpable) == TASK_DUMPABLE_OWNER;
	if (bpf_core_field_exists(mm->flags))
		flags = KERNEL_READ(mm, flags);
	else
		flags = kernel_word(MEMBER_ADDRESS(mm, struct mm_struct___bitmap, flags));
	return (flags & MMF_DUMPABLE_MASK) == TASK_DUMPABLE_OWNER;
}

/* Returns their size. */
static __always_inline __u64 copy_arguments(struct scratch *s, struct mm_struct *mm, char *to)
{
	__u64 start = KERNEL_READ(mm, arg_start), size = KERNEL_READ(mm, arg_end) - start;

	if (!pinned || crash_ring_eighths() >= 6 || !may_dump(&s->vmas, start))
		return 0;
	KEEP(size);
	if (size > FT_ARGV_SIZE)
		size = FT_ARGV_SIZE;
	return bpf_probe_read_user(to, size, (void *)start) ? 0 : size;
}

VERIFIED_ONCE int capture_process(struct scratch *s, __u32 thread_count)
{
	struct task_struct *task = current_task();
	struct mm_struct *mm = KERNEL_READ(task, mm);
	struct ft_death *record;
	__u64 size, argv_size;

	if (!s)
		return 0;
	/* First, since the last thread to exit drops them. */
	copy_unmappings(s);
	count_capture();
	send_output(s, FT_LAST_TEXT);
	list_mappings(s);
	record = &s->record.death;
	record->header = s->header;
	record->header.type = FT_DEATH;
	BPF_CORE_READ_INTO(&record->header.comm, task, group_leader, comm);
	identify_root(root_path(task), &record->root);
	identify_file((__u64)KERNEL_READ(mm, exe_file), &record->exe);
	bpf_core_read(record->auxv, sizeof(record->auxv), &mm->saved_auxv);
	record->stack_start = KERNEL_READ(mm, start_stack);
	record->stack_limit = KERNEL_READ(task, signal, rlim[RLIMIT_STACK].rlim_cur);
	record->heap_start = KERNEL_READ(mm, start_brk);
	record->heap_end = KERNEL_READ(mm, brk);
	record->vdso = vdso_address(mm);
	record->birth = KERNEL_READ(task, group_leader, start_time);
	record->status = group_exit_status(task);
	record->ns_pid = innermost_pid(task);
	record->uid = bpf_get_current_uid_gid();
	record->thread_count = thread_count;
	record->mappings_partial = s->partial || s->lost_records;
	record->dumpable = is_dumpable(task, mm);
	walk_cgroup_path(s, KERNEL_READ(task, cgroups, dfl_cgrp));
	record->cgroup_size = size = take_path(s, record->cgroup);
	record->argv_size = argv_size = copy_arguments(s, mm, record->cgroup + size);
	emit_essential(s, sizeof(*record) + size + argv_size);
	return 0;
}

/*
 * A large frame can step over the guard and leave the stack pointer in some other mapping. If the
 * fault lies between there and the stack that the thread began on, the callers are on that stack.
 */
static __always_inline void copy_overflowed_stack(struct scratch *s, const struct ft_regs *regs,
						  __u64 address)
{
	struct task_struct *task = current_task();
	__u64 sp = regs->slot[FT_SP], fp = regs->slot[FT_FP], start, top;

	top = is_main_thread(task) ? KERNEL_READ(task, mm, start_stack) : regs->slot[FT_TLS];
	start = KERNEL_READ(vma_from(&s->vmas, top), vm_start);
	if (sp >= start || address >= start || address + FARTHEST_STACK_PROBE < sp)
		return;
	copy_stack(s, start + FT_RED_ZONE, SUSPECT_STACK_PAGES);
	/* Above a huge array, they may be further up than that looks. */
	if (fp > start && fp < top)
		copy_stack(s, fp, SUSPECT_STACK_PAGES);
}

/* Everything about a place where the trouble may have begun. */
VERIFIED_ONCE int capture_scene(struct scratch *s, struct ft_regs *regs, struct ft_siginfo *info)
{
	if (!s || !regs || !info)
		return 0;
	copy_stack(s, regs->slot[FT_SP], in_storm() ? CROWDED_STACK_PAGES : SUSPECT_STACK_PAGES);
	copy_overflowed_stack(s, regs, info->address);
	if (info->signal == SIGBUS)
		describe_storage(s, FT_UNTAGGED(info->address));
	list_mappings_near(s, regs->slot[FT_SP]);
	if (info->address)
		list_mappings_near(s, FT_UNTAGGED(info->address));
	follow_registers(s, regs);
	if (info->signal == SIGABRT)
		copy_abort_message(s, regs->slot[FT_PC]);
	if (!in_storm() && crash_ring_eighths() < 4)
		follow_words(s, regs->slot[FT_SP], FOLLOWED_STACK_WORDS, 160);
	/* This leads to the type of an uncaught exception, which is part of its signature. */
	if (info->signal == SIGABRT)
		follow_words(s, NEAREST_TLS(regs->slot[FT_TLS], FOLLOWED_TLS_WORDS * sizeof(__u64)),
			     FOLLOWED_TLS_WORDS, 32);
	return 0;
}

/* In place of an age. */
#define RECOVERED FT_HANDLED_FAULTS

VERIFIED_ONCE int capture_handled_fault(struct scratch *s, struct thread *thread, __u32 age)
{
	struct ft_handled_fault *fault;

	if (!s || !thread)
		return 0;
	fault = age == RECOVERED ? &thread->recovered : handled_fault(thread, age);
	if (age == RECOVERED ? !fault->finished : age >= thread->depth)
		return 0;
	if (crash_ring_eighths() < 6)
		capture_scene(s, &fault->regs, &fault->info);
	s->record.fault.header = s->header;
	s->record.fault.header.type = FT_FAULT;
	bpf_probe_read_kernel(&s->record.fault.fault, sizeof(*fault), fault);
	emit_essential(s, sizeof(struct ft_fault));
	return 0;
}

/* What the last probes pointed to, in case one of those objects held the bad pointer. */
static __always_inline int follow_history_word(struct scratch *s, __u32 index)
{
	__u64 word = index % FOLLOWED_ARGUMENTS;
	struct history_entry *entry;

	entry = history_entry(s->header.pid, s->cursor - 1 - index / FOLLOWED_ARGUMENTS);
	if (entry && entry->size >= sizeof(struct ft_probe) + (word + 1) * sizeof(__u64))
		follow_pointer(s, ((__u64 *)(entry->record + sizeof(struct ft_probe)))[word]);
	return 0;
}
SCRATCH_LOOP(follow_history_word)

static __always_inline void follow_history(struct scratch *s, __u64 events)
{
	if (!history_size || in_storm() || crash_ring_eighths() >= 4)
		return;
	s->cursor = events;
	s->budget = 64;
	REPEAT(FOLLOWED_EVENTS * FOLLOWED_ARGUMENTS, follow_history_word, s);
}

static __always_inline __u32 sibling_stack_pages(void)
{
	__u64 eighths = crash_ring_eighths();

	if (in_storm())
		return STORM_SIBLING_STACK_PAGES;
	return eighths < 4 ? SIBLING_STACK_PAGES : eighths < 7 ? CROWDED_STACK_PAGES : 0;
}

enum walker {
	WALKER_OF_EXITS,
	WALKER_OF_WRITES,
	WALKER_OF_HOOKS,
	WALKER_OF_OOM,
	WALKERS,
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, WALKERS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct walk));
} walks SEC(".maps");

static __always_inline bool emit_block(struct walk *w)
{
	return output_capture(&w->header, sizeof(w->header) + sizeof(w->block), false);
}

/* What an interpreter was doing, from the thread's end and from each fault that it was handling. */
VERIFIED_ONCE int capture_scripts(struct scratch *s, struct thread *thread)
{
	struct walk *w = bpf_map_lookup_elem(&walks, &(__u32){ WALKER_OF_EXITS });
	bool crowded;

	if (!s || !thread || !w)
		return 0;
	crowded = in_storm() ||
		  crash_ring_eighths() >= (thread->fatal.signal || thread->depth ? 7 : 4);
	if (!walk_begin(w, crowded ? CROWDED_WALKED_BLOCKS : WALKED_BLOCKS))
		return 0;
	w->header = s->header;
	w->header.type = FT_MEMORY;
	/* The oldest fault is likeliest to be the one reported, and so is first. */
	UNROLLED
	for (__u32 age = FT_HANDLED_FAULTS; age; age--)
		if (age <= thread->depth)
			walk_from(w, &handled_fault(thread, age - 1)->regs);
	walk_from(w, &s->regs);
	s->lost_records += w->blocks_lost;
	/* A plan that marks nothing cannot show two places to be the same. */
	s->script_mark = w->mark ?: s->header.time;
	return 0;
}

/* A lock says who owns it, which shows whether the process was in a deadlock. */
static __always_inline void copy_awaited_lock(struct scratch *s)
{
	__u64 address = futex_address(&s->regs);

	s->budget = 2;
	if (address)
		copy_around(s, address);
}

static __always_inline void capture_thread(struct scratch *s, struct thread *thread, __u64 events)
{
	struct task_struct *task = typed_task();
	struct ft_thread *record;
	__u32 pages;

	begin_memory(s, KERNEL_READ(current_task(), mm));
	copy_regs(&s->regs, user_regs(task), task);
	recover_syscall(&s->regs);
	pages = sibling_stack_pages();
	if (thread->fatal.signal)
		capture_scene(s, &s->regs, &thread->fatal);
	else
		copy_stack(s, s->regs.slot[FT_SP], pages);
	copy_awaited_lock(s);
	/* After a handler returns, the same fault can come again and kill: keep that one. */
	if (!thread->fatal.signal ||
	    handled_fault(thread, 0)->regs.slot[FT_SP] != s->regs.slot[FT_SP])
		forget_finished_faults(thread, s->regs.slot[FT_SP]);
	UNROLLED
	for (__u32 age = 0; age <= RECOVERED; age++)
		capture_handled_fault(s, thread, age);
	if (on_alt_stack(thread, s->regs.slot[FT_SP]))
		copy_stack(s, thread->interrupted_sp, pages);
	s->script_mark = 0;
	capture_scripts(s, thread);
	if (events && (thread->fatal.signal || thread->depth))
		follow_history(s, events);

	record = &s->record.thread;
	record->header = s->header;
	record->header.type = FT_THREAD;
	bpf_probe_read_kernel(&record->regs, sizeof(s->regs), &s->regs);
	record->fatal = thread->fatal;
	record->ns_tid = innermost_id(current_task());
	record->script_mark = s->script_mark;
	record->gave_up =
		group_exit_status(current_task()) == GO_FATAL_STATUS && is_go_giving_up(task);
	record->blocked = task->blocked.sig[0];
	record->killed_by_seccomp = bpf_core_field_exists(task->seccomp.mode) &&
				    task->seccomp.mode == SECCOMP_MODE_DEAD;
	emit_essential(s, sizeof(*record));
}

/* Called, perhaps several times, while the current task exits. */
static __always_inline void capture_if_crashing(struct task_struct *task,
						struct ft_process *process, __u32 scratch_owner)
{
	struct thread *thread;
	__u32 thread_count;
	struct scratch *s;

	if (!may_be_crash(task, process) || !KERNEL_READ(task, mm))
		return;
	thread = thread_of(typed_task()->pid, process);
	s = scratch_of(scratch_owner);
	if (!thread || !s) {
		__sync_fetch_and_add(&process->lost_records, 1);
		return;
	}
	if (thread->captured)
		return;
	thread->captured = true;
	s->lost_records = 0;
	fill_header(&s->header, FT_THREAD, task, process);
	forget_leaf(&s->vmas);
	/* Before another thread can have captured itself and gone, or it would not be counted. */
	thread_count = KERNEL_READ(task, signal, nr_threads);
	if (__sync_fetch_and_add(&process->captures, 1) == 0)
		capture_process(s, thread_count);
	capture_thread(s, thread, process->events);
	__sync_fetch_and_add(&process->lost_records, s->lost_records);
}

/*
 * Whether sched_process_exit comes before the task gives up its memory. The change that moved it
 * there also gave it this field. Elsewhere, exit_mm() takes the mmap lock in time.
 */
bool exit_hook_has_memory;

SEC("syscall")
int find_exit_hook(void *context)
{
	exit_hook_has_memory =
		bpf_core_field_exists(struct trace_event_raw_sched_process_exit, group_dead);
	return 0;
}
