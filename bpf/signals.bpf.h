/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Signals sent to a watched process, with who really sent them. */
#pragma once

#include "files.bpf.h"

#define SEND_SIG_PRIV 1
#define TRACE_SIGNAL_IGNORED 1
#define SI_USER 0
#define SI_QUEUE (-1)
#define SI_TKILL (-6)
#define SIGHUP 1
#define SIGINT 2
#define SIGKILL 9
#define SIGTERM 15
#define SIGCHLD 17
#define MAX_MEMCG_DEPTH 32
#define UNLIMITED_PAGES (1ULL << 50)

/* Those that end a process or ask it to end. The rest are its timers and its everyday messages. */
#define TELLING_SIGNALS (FT_CRASH_SIGNALS | FT_BIT(SIGHUP) | FT_BIT(SIGINT) | FT_BIT(SIGTERM))

/* Keeps in record.memory_limit the cgroup with the least room under its limit. */
static __always_inline int memcg_step(struct scratch *s, __u32 index)
{
	struct ft_memory_limit *tightest;
	struct cgroup_subsys_state *css;
	__u64 limit, usage;

	if (!s->cursor)
		return 1;
	css = (struct cgroup_subsys_state *)s->cursor;
	tightest = &s->record.memory_limit;
	limit = KERNEL_READ((struct mem_cgroup *)css, memory.max);
	usage = KERNEL_READ((struct mem_cgroup *)css, memory.usage.counter);
	if (limit < UNLIMITED_PAGES &&
	    (!s->cursor_end || (__s64)((limit - usage) * FT_PAGE_SIZE) <
				       (__s64)(tightest->limit - tightest->usage))) {
		tightest->limit = limit * FT_PAGE_SIZE;
		tightest->usage = usage * FT_PAGE_SIZE;
		s->cursor_end = (__u64)KERNEL_READ(css, cgroup);
	}
	s->cursor = (__u64)KERNEL_READ(css, parent);
	return 0;
}
SCRATCH_LOOP(memcg_step)

/* Read now, because the cgroup is often removed as soon as its process is dead. */
static __always_inline void report_memory_limit(struct task_struct *victim,
						const struct ft_header *header)
{
	struct scratch *s = scratch_of(SCRATCH_SIGNAL_SENT);
	struct ft_memory_limit *record;
	__u64 subsystems, size;

	if (!s || !bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
		return;
	subsystems = MEMBER_ADDRESS(KERNEL_READ(victim, cgroups), struct css_set, subsys);
	s->cursor =
		kernel_word(subsystems + sizeof(void *) * bpf_core_enum_value(enum cgroup_subsys_id,
									      memory_cgrp_id));
	s->cursor_end = 0;
	REPEAT(MAX_MEMCG_DEPTH, memcg_step, s);
	if (!s->cursor_end)
		return;
	record = &s->record.memory_limit;
	record->header = *header;
	record->header.type = FT_MEMORY_LIMIT;
	walk_cgroup_path(s, (struct cgroup *)s->cursor_end);
	record->path_size = size = take_path(s, record->path);
	emit_lifecycle(record, sizeof(*record) + size, false);
}

/*
 * The OOM killer marks its victim only after sending the signal, by when the victim can be gone.
 * But it alone sends a kernel SIGKILL with the victim's task lock held.
 */
static __always_inline bool holds_task_lock(struct task_struct *task)
{
	return (__u8)kernel_word(MEMBER_ADDRESS(task, struct task_struct, alloc_lock));
}

/* This hook runs in the sender, which is more to be trusted than the si_pid that it supplies. */
SEC("deferred/signal_generate")
int on_signal_sent(__u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[2], *sender;
	struct ft_signal record = { .signal = (int)args[0] };
	struct siginfo_head info = { .code = SI_USER };
	__u64 info_address = args[1];
	struct ft_process *process;

	if (background && !ft_signal_in(record.signal, TELLING_SIGNALS))
		return 0;
	record.ignored = (int)args[4] == TRACE_SIGNAL_IGNORED;
	if (info_address > SEND_SIG_PRIV)
		bpf_probe_read_kernel(&info, sizeof(info), (void *)info_address);
	/* Faults are counted or become a crash, and an exit has a record of its own. */
	if ((info.code > 0 && ft_signal_in(record.signal, FT_CPU_SIGNALS)) ||
	    (info.code > 0 && record.signal == SIGCHLD && record.ignored))
		return 0;
	process = watched_process(task);
	if (!process || process->exits)
		return 0;
	/* The kernel also calls it ignored when the process is already dying of an earlier one. */
	if (record.ignored && (KERNEL_READ(task, signal, flags) & SIGNAL_GROUP_EXIT))
		return 0;
	/* A storm of timer signals must leave room for the records that a crash depends on. */
	if (!ft_signal_in(record.signal, FT_BIT(SIGKILL) | FT_BIT(SIGTERM)) &&
	    lifecycle_ring_eighths() >= 4) {
		count_lost(FT_STREAM_LIFECYCLE);
		return 0;
	}

	fill_header(&record.header, FT_SIGNAL, task, process);
	record.from_process = info_address != SEND_SIG_PRIV &&
			      (info.code == SI_USER || info.code == SI_QUEUE ||
			       info.code == SI_TKILL || record.signal == SIGCHLD);
	if (record.from_process) {
		sender = KERNEL_READ(current_task(), group_leader);
		record.sender_pid = visible_pid(sender);
		bpf_core_read(record.sender_comm, sizeof(record.sender_comm), &sender->comm);
	}
	if (record.signal == SIGKILL && info_address == SEND_SIG_PRIV) {
		record.from_oom_killer = holds_task_lock(task);
		report_memory_limit(task, &record.header);
	}
	emit_lifecycle(&record, sizeof(record), false);
	return 0;
}
