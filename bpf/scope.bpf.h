/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Which processes are watched. The processes table holds exactly those, whatever the kind of
 * target, so that every hook decides with one look-up.
 */
#pragma once

#include "state.bpf.h"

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

	if (KERNEL_READ(pid, level) < tracer_level ||
	    (__u64)KERNEL_READ(upid, ns) != tracer_namespace)
		return 0;
	return KERNEL_READ(upid, nr);
}

VERIFIED_ONCE __u32 visible_id(__u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;

	return tracer_level ? visible_number((__u64)KERNEL_READ(task, thread_pid))
			    : KERNEL_READ(task, pid);
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
	return visible_id((__u64)KERNEL_READ(task, group_leader));
}

/* The tid that the thread sees as its own. */
static __always_inline __u32 innermost_id(struct task_struct *task)
{
	struct pid *pid = KERNEL_READ(task, thread_pid);
	struct upid *upid = (struct upid *)upid_address(pid, KERNEL_READ(pid, level));

	return KERNEL_READ(upid, nr);
}

static __always_inline __u32 innermost_pid(struct task_struct *task)
{
	return innermost_id(KERNEL_READ(task, group_leader));
}

static __always_inline struct ft_process *watched_process(struct task_struct *task)
{
	__u32 pid = visible_pid(task);

	return bpf_map_lookup_elem(&processes, &pid);
}

/* The same for the current task, with fewer calls. */
static __always_inline struct ft_process *current_process(void)
{
	__u32 pid = tracer_level ? visible_pid(current_task()) : typed_task()->tgid;

	return bpf_map_lookup_elem(&processes, &pid);
}

VERIFIED_ONCE int fill_header_of(struct ft_header *header, __u32 type, __u64 task_address,
				 __u32 serial)
{
	struct task_struct *task = (struct task_struct *)task_address;

	if (!header)
		return 0;
	header->time = bpf_ktime_get_ns();
	header->type = type;
	header->serial = serial;
	header->pid = visible_pid(task);
	header->tid = visible_id(task_address);
	bpf_core_read(header->comm, sizeof(header->comm), &task->comm);
	return 0;
}

static __always_inline void fill_header(struct ft_header *header, enum ft_record_type type,
					struct task_struct *task, const struct ft_process *process)
{
	fill_header_of(header, type, (__u64)task, process->serial);
}

static __always_inline bool is_main_thread(struct task_struct *task)
{
	return KERNEL_READ(task, pid) == KERNEL_READ(task, tgid);
}

static __always_inline struct kernfs_node *kernfs_parent(struct kernfs_node *node)
{
	if (bpf_core_field_exists(node->parent))
		return KERNEL_READ(node, parent);
	return KERNEL_READ((struct kernfs_node___rcu *)node, __parent);
}

struct cgroup_walk {
	struct kernfs_node *node;
	bool found;
};

static long visit_cgroup(__u32 index, struct cgroup_walk *walk)
{
	struct kernfs_node *node = walk->node;
	__u64 id = KERNEL_READ(node, id);

	walk->found = bpf_map_lookup_elem(&cgroups, &id);
	walk->node = kernfs_parent(node);
	return walk->found || !walk->node;
}

static __always_inline bool in_watched_cgroup(struct task_struct *task)
{
	struct cgroup_walk walk = { .node = KERNEL_READ(task, cgroups, dfl_cgrp, kn) };

	bpf_loop(FT_MAX_CGROUP_DEPTH, visit_cgroup, &walk, 0);
	return walk.found;
}

/* Adds a process to the table. NULL if it is not to be, or cannot be, watched. */
static __always_inline struct ft_process *start_watching(struct task_struct *task)
{
	struct ft_process process = { .serial = __sync_fetch_and_add(&next_serial, 1) + 1 };
	__u32 pid = visible_pid(task);

	if (!pid || pid == tracer_pid || (KERNEL_READ(task, flags) & PF_KTHREAD))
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
	struct task_struct *task = current_task();
	struct pid *pid = KERNEL_READ(task, group_leader, thread_pid);
	__u32 level = KERNEL_READ(pid, level);
	struct upid *upid = (struct upid *)upid_address(pid, level);

	tracer_level = level;
	tracer_pid = KERNEL_READ(upid, nr);
	tracer_namespace = (__u64)KERNEL_READ(upid, ns);
	return 0;
}
