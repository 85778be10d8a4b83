/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Processes that run before user space has armed them: counting what they miss, or holding them. */
#pragma once

#include "probes.bpf.h"

#define MAX_HOLD_NS 1000000000ULL
#define MAX_LOOPS (1 << 23)

/* By pid. We add to both, and user space takes a process out when it has armed it. */
TABLE(new_children, __u32, __u8, FT_MAX_PROCESSES);
TABLE(held, __u32, __u8, 64);

__u64 unarmed_hits;
bool counts_unarmed_hits; /* user space has attached on_notifier() */

static __always_inline void note_new_child(__u32 pid)
{
	if (counts_unarmed_hits)
		bpf_map_update_elem(&new_children, &pid, (void *)zeroes, BPF_ANY);
}

static __always_inline void forget_new_child(__u32 pid)
{
	if (counts_unarmed_hits)
		bpf_map_delete_elem(&new_children, &pid);
}

/* Counts the thread's last breakpoint, if on_probe() did not run for it. */
static __always_inline void settle_breakpoint(struct hit *hit)
{
	if (!hit || !hit->breakpoint_notifier)
		return;
	hit->breakpoint_notifier = 0;
	__sync_fetch_and_add(&unarmed_hits, 1);
}

/*
 * A forked child inherits its parent's breakpoints and semaphores, but not its links, so the kernel
 * handles its hits and runs no program. Each breakpoint still goes down a chain of notifiers, and
 * this hook runs for each of them. It marks the thread, and on_probe() takes the mark off.
 */
SEC("deferred/notifier_run")
int on_notifier(__u64 *args)
{
	struct task_struct *task = typed_task();
	__u32 kernel_tid = task->pid, pid;
	struct hit *hit;

	if (!(task->flags & PF_FORKNOEXEC))
		return 0;
	hit = bpf_map_lookup_elem(&hits, &kernel_tid);
	/* Another notifier than the one that made the mark is further down the same chain. */
	if (hit && (hit->breakpoint_notifier ? hit->breakpoint_notifier != args[0] : hit->armed))
		return 0;
	pid = tracer_level ? visible_pid(current_task()) : task->tgid;
	settle_breakpoint(hit);
	if (!bpf_map_lookup_elem(&new_children, &pid)) {
		if (hit)
			hit->armed = true;
		return 0;
	}
	hit = is_at_breakpoint(task) ? hit_of(kernel_tid) : NULL;
	if (hit)
		hit->breakpoint_notifier = args[0];
	return 0;
}

struct hold {
	__u64 deadline;
	__u32 pid;
};

static long wait_for_release(__u32 index, struct hold *hold)
{
	struct task_struct *task = typed_task();
	__u32 pid = hold->pid;
	__u8 byte;

	/* A program cannot sleep, but this helper gives the CPU to a thread that is waiting for it.
	 */
	bpf_copy_from_user_task(&byte, 1, (void *)user_regs(task)->slot[FT_SP], task, 0);
	return !bpf_map_lookup_elem(&held, &pid) || bpf_ktime_get_ns() > hold->deadline;
}

/*
 * A uprobe on the first code that a launched command's file runs, for a file that can be armed only
 * once it is relocated. It waits for that. The rule for on_probe()'s stack holds here too.
 */
SEC("deferred")
int on_file_start(struct pt_regs *regs)
{
	struct ft_process *process = current_process();
	struct hit *hit = process ? hit_of(typed_task()->pid) : NULL;
	struct hold hold;
	__u32 pid;

	if (!hit)
		return 0;
	fill_header(&hit->header, FT_HELD, current_task(), process);
	pid = hit->header.pid;
	hold = (struct hold){ hit->header.time + MAX_HOLD_NS, pid };
	bpf_map_update_elem(&held, &pid, (void *)zeroes, BPF_ANY);
	emit_control(&hit->header, sizeof(hit->header));
	bpf_loop(MAX_LOOPS, wait_for_release, &hold, 0);
	bpf_map_delete_elem(&held, &pid);
	return 0;
}
