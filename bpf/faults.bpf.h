/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Remembers the signals that a thread takes, for the capture at its death.
 *
 * A fault that goes to a handler costs only a copy of the registers. The stack above it stays
 * intact for as long as the handler runs, so it can be copied if and when the thread dies. Nothing
 * tells us that a handler has returned or jumped out. The stack pointer rules out some earlier
 * faults here; user space settles the rest by looking for their signal frames.
 */
#pragma once

#include "go_exit.bpf.h"
#include "history.bpf.h"
#include "machine.bpf.h"
#include "output.bpf.h"
#include "scope.bpf.h"

#define SIG_DFL 0
#define SIG_IGN 1
#define SA_ONSTACK 0x08000000
#define SIGSYS 31

/* A handled fault copies the history at most this often: at a new place, and at the same one. */
#define HISTORY_INTERVAL_NS 200000
#define REPEATED_HISTORY_INTERVAL_NS 50000000
/* Interrupts are off here. Older events come from the copy that is made at the exit. */
#define MAX_EVENTS_AT_A_FAULT 512

struct thread {
	struct ft_siginfo fatal;
	struct ft_handled_fault handled[FT_HANDLED_FAULTS]; /* a stack that forgets its oldest */
	struct ft_handled_fault recovered;		    /* in Go, the last that was forgotten */
	__u32 top;
	__u32 depth;
	__u64 interrupted_sp; /* where the thread last left for its alternate stack */
	__u64 alt_start, alt_end;
	__u64 history_time, history_pc;
	__u64 recovered_pc;
	bool captured;
};

_Static_assert(sizeof(struct thread) <= sizeof(zeroes), "a new entry is copied from zeroes");

TABLE(threads, __u32, struct thread, 1 << 16);

static __always_inline struct thread *thread_of(__u32 kernel_tid, struct ft_process *process)
{
	struct thread *thread = bpf_map_lookup_elem(&threads, &kernel_tid);

	process->has_threads = 1;
	if (thread)
		return thread;
	bpf_map_update_elem(&threads, &kernel_tid, (void *)zeroes, BPF_NOEXIST);
	return bpf_map_lookup_elem(&threads, &kernel_tid);
}

/* The fault that is `age` places below the top. */
static __always_inline struct ft_handled_fault *handled_fault(struct thread *thread, __u32 age)
{
	return &thread->handled[(thread->top - 1 - age) & (FT_HANDLED_FAULTS - 1)];
}

static __always_inline bool on_alt_stack(const struct thread *thread, __u64 sp)
{
	return sp > thread->alt_start && sp <= thread->alt_end;
}

/* Drops the newest fault unless its handler can still be running at sp. Non-zero if it did. */
VERIFIED_ONCE int forget_finished_fault(struct thread *thread, __u64 sp)
{
	struct ft_handled_fault *fault;
	__u64 fault_sp;

	if (!thread || !thread->depth)
		return 0;
	fault = handled_fault(thread, 0);
	fault_sp = fault->regs.slot[FT_SP];
	if (fault->alt_end) {
		/* The margin is for a handler that has overflowed the alternate stack. */
		if (sp + 16 * FT_CHUNK_SIZE > fault->alt_start && sp <= fault->alt_end &&
		    sp != fault_sp)
			return 0;
	} else if (sp + MIN_SIGNAL_FRAME < fault_sp ||
		   (on_alt_stack(thread, sp) && !on_alt_stack(thread, fault_sp))) {
		return 0;
	}
	if (fault->info.code > 0 && fault->alt_end - fault->alt_start == GO_SIGNAL_STACK_SIZE) {
		bpf_probe_read_kernel(&thread->recovered, sizeof(*fault), fault);
		thread->recovered.finished = 1;
	}
	thread->recovered_pc = fault->regs.slot[FT_PC];
	thread->top--;
	thread->depth--;
	return 1;
}

static __always_inline void forget_finished_faults(struct thread *thread, __u64 sp)
{
	UNROLLED
	for (int i = 0; i < FT_HANDLED_FAULTS; i++)
		if (!thread->depth || !forget_finished_fault(thread, sp))
			break;
}

static __always_inline void read_siginfo(struct ft_siginfo *to, const struct siginfo_head *from,
					 struct task_struct *task)
{
	to->time = bpf_ktime_get_ns();
	to->signal = from->signo;
	to->code = from->code;
	to->address = from->code > 0 ? from->address : 0;
	to->syscall = from->signo == SIGSYS ? from->syscall : 0;
	to->audit_arch = from->signo == SIGSYS ? from->audit_arch : 0;
	read_trap(to, task);
}

/* Other threads, and the handler, go on firing probes after a fault: keep what led up to it. */
static __always_inline void keep_history(struct ft_process *process, __u64 time, __u32 depth)
{
	struct scratch *s = scratch_of(SCRATCH_SIGNAL_TAKEN);

	if (!s || !process->events)
		return;
	fill_header(&s->header, FT_HISTORY, current_task(), process);
	s->header.time = time;
	copy_history(s, process->events, MAX_EVENTS_AT_A_FAULT, depth);
}

static __always_inline void remember_handled(struct thread *thread, struct task_struct *task,
					     const struct pt_regs *regs, struct ft_process *process,
					     const struct siginfo_head *info, bool moves_stack)
{
	struct ft_handled_fault *fault;
	__u64 pc, interval;

	thread->top++;
	if (thread->depth < FT_HANDLED_FAULTS)
		thread->depth++;
	fault = handled_fault(thread, 0);
	read_siginfo(&fault->info, info, task);
	load_regs(&fault->regs, regs, task);
	refresh_thread_pointer(&fault->regs, task);
	fault->alt_start = moves_stack ? thread->alt_start : 0;
	fault->alt_end = moves_stack ? thread->alt_end : 0;
	process->handled_signals = 1;
	if (info->code > 0)
		__sync_fetch_and_add(&handled_faults, 1);

	pc = fault->regs.slot[FT_PC];
	fault->recovered_before = pc == thread->recovered_pc;
	interval = pc == thread->history_pc ? REPEATED_HISTORY_INTERVAL_NS : HISTORY_INTERVAL_NS;
	if (!process->events || fault->info.time - thread->history_time < interval ||
	    crash_ring_eighths() >= 2)
		return;
	thread->history_time = fault->info.time;
	thread->history_pc = pc;
	keep_history(process, fault->info.time, (thread->top - 1) & (FT_HANDLED_FAULTS - 1));
}

SEC("deferred/signal_deliver")
int on_signal_taken(__u64 *args)
{
	struct task_struct *task = typed_task();
	struct ft_process *process = current_process();
	struct siginfo_head info = {};
	struct sigaction_head action;
	struct thread *thread;
	struct pt_regs *regs;
	bool fault, moves_stack;
	__u64 sp;

	/* A thread that dies with its group has no siginfo, and nothing of its own to remember. */
	if (!process || bpf_probe_read_kernel(&info, sizeof(info), (void *)args[1]) ||
	    bpf_probe_read_kernel(&action, sizeof(action), (void *)args[2]) ||
	    action.handler == SIG_IGN)
		return 0;
	if (action.handler == SIG_DFL && !ft_signal_in(info.signo, FT_CRASH_SIGNALS))
		return 0;
	regs = user_regs(task);
	sp = regs->slot[FT_SP];
	fault = ft_signal_in(info.signo, FT_FAULT_SIGNALS);
	moves_stack = (action.flags & SA_ONSTACK) && task->sas_ss_size &&
		      sp - task->sas_ss_sp > task->sas_ss_size;
	if (action.handler != SIG_DFL && !fault && !moves_stack)
		return 0;
	thread = thread_of(task->pid, process);
	if (!thread)
		return 0;

	if (action.handler == SIG_DFL) {
		read_siginfo(&thread->fatal, &info, task);
		keep_history(process, thread->fatal.time, FT_HISTORY_AT_FATAL_SIGNAL);
		return 0;
	}
	if (process->has_output)
		send_output_at_signal(process, info.signo);
	forget_finished_faults(thread, sp);
	if (moves_stack) {
		thread->interrupted_sp = sp;
		thread->alt_start = task->sas_ss_sp;
		thread->alt_end = task->sas_ss_sp + task->sas_ss_size;
	}
	if (fault)
		remember_handled(thread, task, regs, process, &info, moves_stack);
	return 0;
}
