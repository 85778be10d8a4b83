/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Signals sent to a watched process, with who really sent them. */
#pragma once

#include "faults.bpf.h"
#include "files.bpf.h"

#define SEND_SIG_PRIV 1
#define TRACE_SIGNAL_IGNORED 1
#define SI_USER 0
#define SI_KERNEL 0x80
#define SI_QUEUE (-1)
#define SI_TKILL (-6)
#define CLD_EXITED 1
#define SIGHUP 1
#define SIGINT 2
#define SIGKILL 9
#define SIGTERM 15
#define SIGCHLD 17

/* Those that end a process or ask it to end. The rest are its timers and its everyday messages. */
#define TELLING_SIGNALS (FT_CRASH_SIGNALS | FT_BIT(SIGHUP) | FT_BIT(SIGINT) | FT_BIT(SIGTERM))
/* CHLD, CONT, the four that stop it, URG and WINCH. */
#define HARMLESS_SIGNALS ((FT_BIT(24) - FT_BIT(17)) | FT_BIT(28))

/*
 * The OOM killer marks its victim only after sending the signal, by when the victim can be gone.
 * But it alone sends a kernel SIGKILL with the victim's task lock held.
 */
static __always_inline bool is_oom_kill(int signal, __u64 info_address, struct task_struct *task)
{
	return signal == SIGKILL && info_address == SEND_SIG_PRIV &&
	       (__u8)kernel_word(MEMBER_ADDRESS(task, struct task_struct, alloc_lock));
}

/* Whether the signal may be what a report is about. */
static __always_inline bool is_telling(int signal, struct task_struct *task)
{
	__u64 actions;

	if (ft_signal_in(signal, TELLING_SIGNALS))
		return true;
	if (!(reports & FT_REPORT_SIGNAL) || ft_signal_in(signal, HARMLESS_SIGNALS))
		return false;
	actions = MEMBER_ADDRESS(KERNEL_READ(task, sighand), struct sighand_struct, action);
	/* An action begins with its handler. */
	return kernel_word(actions + (signal - 1ULL) * bpf_core_type_size(struct k_sigaction)) ==
	       SIG_DFL;
}

/* Adds the current task's program, cgroup and arguments to record.signal. Returns their size. */
static __always_inline __u64 describe_sender(struct scratch *s)
{
	struct task_struct *task = current_task();
	struct mm_struct *mm = KERNEL_READ(task, mm);
	struct ft_signal *record = &s->record.signal;
	__u64 start = KERNEL_READ(mm, arg_start), size = KERNEL_READ(mm, arg_end) - start;
	__u64 exe = (__u64)KERNEL_READ(mm, exe_file), used = 0;

	if (exe) {
		walk_file_path(s, exe);
		record->exe_size = used = take_path(s, record->text);
	}
	walk_cgroup_path(s, KERNEL_READ(task, cgroups, dfl_cgrp));
	used += take_path(s, record->text + used);
	record->cgroup_size = used - record->exe_size;
	record->described = true;
	record->argv_truncated = size > FT_SENDER_ARGV_SIZE;
	KEEP(size);
	if (size > FT_SENDER_ARGV_SIZE)
		size = FT_SENDER_ARGV_SIZE;
	forget_leaf(&s->vmas);
	if (!may_dump(&s->vmas, start) ||
	    bpf_probe_read_user(record->text + used, size, (void *)start))
		return used;
	record->argv_size = size;
	return used + size;
}

/* This hook runs in the sender, which is more to be trusted than the si_pid that it supplies. */
SEC("deferred/signal_generate")
int on_signal_sent(__u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[2], *sender;
	bool ignored = (int)args[4] == TRACE_SIGNAL_IGNORED;
	__u64 info_address = args[1], size = 0;
	struct siginfo_head info = { .code = info_address ? SI_KERNEL : SI_USER };
	struct ft_process *process;
	struct ft_signal *record;
	int signal = (int)args[0];
	struct scratch *s;

	if (background && !is_telling(signal, task) &&
	    (signal != SIGCHLD || !(reports & FT_REPORT_EXIT)))
		return 0;
	if (info_address > SEND_SIG_PRIV)
		bpf_probe_read_kernel(&info, sizeof(info), (void *)info_address);
	/* Faults are counted or become a crash, and an exit has a record of its own. */
	if (info_address > SEND_SIG_PRIV && info.code > 0 &&
	    (ft_signal_in(signal, FT_CPU_SIGNALS) || (signal == SIGCHLD && ignored)))
		return 0;
	process = watched_process(task);
	s = process ? scratch_of(SCRATCH_SIGNAL_SENT) : NULL;
	if (!s || process->exits)
		return 0;
	/* The kernel also calls it ignored when the process is already dying of an earlier one. */
	if (ignored && (KERNEL_READ(task, signal, flags) & SIGNAL_GROUP_EXIT))
		return 0;
	/* A storm of timer signals must leave room for the records that a crash depends on. */
	if (!ft_signal_in(signal, FT_BIT(SIGKILL) | FT_BIT(SIGTERM)) &&
	    lifecycle_ring_eighths() >= 4) {
		count_lost(FT_STREAM_LIFECYCLE);
		return 0;
	}

	record = &s->record.signal;
	*record = (struct ft_signal){ .signal = signal, .code = info.code, .ignored = ignored };
	fill_header(&record->header, FT_SIGNAL, task, process);
	if (signal == SIGCHLD && info.code == CLD_EXITED)
		record->child_status = info.syscall; /* the same word */
	record->from_oom_killer = is_oom_kill(signal, info_address, task);
	record->from_process =
		info_address != SEND_SIG_PRIV && (info.code == SI_USER || info.code == SI_QUEUE ||
						  info.code == SI_TKILL || signal == SIGCHLD);
	if (record->from_process) {
		sender = KERNEL_READ(current_task(), group_leader);
		record->sender_pid = visible_pid(sender);
		record->sender_uid = bpf_get_current_uid_gid();
		bpf_core_read(record->sender_comm, sizeof(record->sender_comm), &sender->comm);
		if (!ignored && is_telling(signal, task) && lifecycle_ring_eighths() < 3)
			size = describe_sender(s);
	}
	emit_lifecycle(record, sizeof(*record) + size, false);
	return 0;
}
