/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Which processes are watched. The processes table holds exactly those, whatever the kind of
 * target, so that every hook decides with one look-up.
 */
#pragma once

#include "state.bpf.h"

#define MAX_CGROUP_DEPTH 64

TABLE(cgroups, __u64, __u8, 1024);

static __always_inline __u64 upid_address(struct pid *pid, __u32 level)
{
	return MEMBER_ADDRESS(pid, struct pid, numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

/* The number that the tracer's namespace gives a struct pid, or 0 if it is outside. */
VERIFIED_ONCE int visible_number(__u64 pid_address)
{
	struct pid *pid = (struct pid *)pid_address;
	struct upid *upid = (struct upid *)upid_address(pid, tracer_level);

	if (BPF_CORE_READ(pid, level) < tracer_level ||
	    (__u64)BPF_CORE_READ(upid, ns) != tracer_namespace)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

static __always_inline __u32 visible_tid(struct task_struct *task)
{
	if (!tracer_level)
		return BPF_CORE_READ(task, pid);
	return visible_number((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
	if (!tracer_level)
		return BPF_CORE_READ(task, tgid);
	return visible_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

/* The pid that the process sees as its own. */
static __always_inline __u32 innermost_pid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	struct upid *upid = (struct upid *)upid_address(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(upid, nr);
}

static __always_inline struct ft_process *watched_process(struct task_struct *task)
{
	__u32 pid = visible_pid(task);

	return bpf_map_lookup_elem(&processes, &pid);
}

static __always_inline void fill_header(struct ft_header *header, enum ft_record_type type,
					struct task_struct *task, const struct ft_process *process)
{
	header->time = bpf_ktime_get_ns();
	header->type = type;
	header->serial = process->serial;
	header->pid = visible_pid(task);
	header->tid = visible_tid(task);
	bpf_core_read(header->comm, sizeof(header->comm), &task->comm);
}

/* These two take bpf_get_current_task_btf(), whose members can be read with no helper's call. */

static __always_inline struct ft_process *current_process(struct task_struct *task)
{
	__u32 pid = tracer_level ? visible_pid(task) : task->tgid;

	return bpf_map_lookup_elem(&processes, &pid);
}

static __always_inline void fill_current_header(struct ft_header *header, enum ft_record_type type,
						struct task_struct *task,
						const struct ft_process *process)
{
	if (tracer_level) {
		fill_header(header, type, task, process);
		return;
	}
	header->time = bpf_ktime_get_ns();
	header->type = type;
	header->serial = process->serial;
	header->pid = task->tgid;
	header->tid = task->pid;
	__builtin_memcpy(header->comm, __builtin_assume_aligned(task->comm, 8),
			 sizeof(header->comm));
}

static __always_inline bool is_main_thread(struct task_struct *task)
{
	return BPF_CORE_READ(task, pid) == BPF_CORE_READ(task, tgid);
}

static __always_inline struct kernfs_node *kernfs_parent(struct kernfs_node *node)
{
	if (bpf_core_field_exists(node->parent))
		return BPF_CORE_READ(node, parent);
	return BPF_CORE_READ((struct kernfs_node___rcu *)node, __parent);
}

struct cgroup_walk {
	struct kernfs_node *node;
	bool found;
};

static long visit_cgroup(__u32 index, struct cgroup_walk *walk)
{
	struct kernfs_node *node = walk->node;
	__u64 id = BPF_CORE_READ(node, id);

	walk->found = bpf_map_lookup_elem(&cgroups, &id);
	walk->node = kernfs_parent(node);
	return walk->found || !walk->node;
}

static __always_inline bool in_watched_cgroup(struct task_struct *task)
{
	struct cgroup_walk walk = { .node = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn) };

	bpf_loop(MAX_CGROUP_DEPTH, visit_cgroup, &walk, 0);
	return walk.found;
}

/* Adds a process to the table. NULL if it is not to be, or cannot be, watched. */
static __always_inline struct ft_process *start_watching(struct task_struct *task)
{
	struct ft_process process = { .serial = __sync_fetch_and_add(&next_serial, 1) + 1 };
	__u32 pid = visible_pid(task);

	if (!pid || pid == tracer_pid || (BPF_CORE_READ(task, flags) & PF_KTHREAD))
		return NULL;
	if (bpf_map_update_elem(&processes, &pid, &process, BPF_ANY)) {
		__sync_fetch_and_add(&unwatched_processes, 1);
		return NULL;
	}
	return bpf_map_lookup_elem(&processes, &pid);
}

/* User space runs this once, before anything is attached. */
SEC("syscall")
int locate_tracer(void *context)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	struct upid *upid = (struct upid *)upid_address(pid, level);

	tracer_level = level;
	tracer_pid = BPF_CORE_READ(upid, nr);
	tracer_namespace = (__u64)BPF_CORE_READ(upid, ns);
	return 0;
}
