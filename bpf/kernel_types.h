/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The kernel structures that we read, with only the members that we read. libbpf finds their real
 * offsets in the running kernel's BTF. A name ending in ___something is another layout of the same
 * structure, chosen by bpf_core_field_exists().
 *
 * Follow pointers with KERNEL_READ(), even from the current task. For each direct load of one,
 * the verifier searches the whole of the kernel's BTF, which adds 2 ms to our start.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40 /* it has not called exec() since its fork() or clone() */
#define PF_KTHREAD 0x200000
#define SIGNAL_GROUP_EXIT 0x4
#define SECCOMP_MODE_DEAD 3

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

struct qstr {
	const unsigned char *name;
};

struct file_system_type {
	const char *name;
};

struct shmem_sb_info {
	unsigned long max_blocks;
	struct percpu_counter {
		__s64 count;
	} used_blocks;
};

struct super_block {
	struct file_system_type *s_type;
	unsigned long s_magic;
	void *s_fs_info;
	__u32 s_dev;
	int s_stack_depth;
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct inode {
	unsigned int i_nlink;
	struct super_block *i_sb;
	unsigned long i_ino;
	long long i_size;
	__u64 i_blocks;
	__u32 i_generation;
	__s64 i_mtime_sec;
	__u32 i_mtime_nsec;
	__s64 i_ctime_sec;
	__u32 i_ctime_nsec;
};

struct inode___timespec {
	struct timespec64 i_mtime, i_ctime;
};

struct inode___private_timespec {
	struct timespec64 __i_mtime, __i_ctime;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	struct super_block *d_sb;
};

struct vfsmount {
	struct dentry *mnt_root;
	struct super_block *mnt_sb;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	int mnt_id;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	unsigned int f_mode;
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
};

struct backing_file {
	struct path user_path;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct fs_struct {
	struct path root;
};

struct maple_tree {
	void *ma_root;
};

typedef struct {
	void *vdso;
} mm_context_t;

struct rw_semaphore {
	struct {
		long counter;
	} count;
};

struct mm_struct {
	struct maple_tree mm_mt;
	unsigned long start_code, start_brk, brk, start_stack, arg_start, arg_end, env_end;
	unsigned long exec_vm;
	void *pgd;
	struct rw_semaphore mmap_lock;
	unsigned long saved_auxv[1];
	mm_context_t context;
	struct file *exe_file;
	unsigned long flags;
};

typedef struct {
	unsigned long __mm_flags[1];
} mm_flags_t;

struct mm_struct___bitmap {
	mm_flags_t flags;
};

enum task_dumpable {
	TASK_DUMPABLE_OWNER = 1
};

struct task_exec_state {
	enum task_dumpable dumpable;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct file *vm_file;
	void *anon_vma;
};

struct upid {
	int nr;
	void *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct kernfs_node {
	struct kernfs_node *parent;
	const char *name;
	__u64 id;
};

struct kernfs_node___rcu {
	struct kernfs_node *__parent;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct rlimit {
	unsigned long rlim_cur;
};

struct signal_struct {
	atomic_t live;
	int nr_threads;
	int group_exit_code;
	unsigned int flags;
	struct rlimit rlim[16];
	short oom_score_adj;
	struct mm_struct *oom_mm;
};

struct k_sigaction {
};

struct sighand_struct {
	struct k_sigaction action[1];
};

#include "machine_types.h"

struct seccomp {
	int mode;
};

struct rq {
	__u64 clock, clock_task;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	__u64 exec_start, sum_exec_runtime, prev_sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	__u64 run_delay, last_arrival;
};

struct task_struct {
	unsigned int __state;
	int exit_state, on_cpu, prio;
	unsigned int frozen : 1;
	unsigned long nvcsw, nivcsw;
	struct sched_entity se;
	struct sched_info sched_info;
	unsigned int flags;
	unsigned int pid, tgid;
	int exit_code;
	__u64 start_time, self_exec_id;
	unsigned int in_execve : 1;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	char comm[16];
	struct fs_struct *fs;
	struct files_struct *files;
	struct signal_struct *signal;
	struct sighand_struct *sighand;
	struct {
	} tasks;
	struct {
		unsigned long sig[1];
	} blocked;
	int *clear_child_tid;
	unsigned long sas_ss_sp, sas_ss_size;
	struct seccomp seccomp;
	struct {
	} alloc_lock;
	struct css_set *cgroups;
	struct task_exec_state *exec_state;
	struct thread_struct thread;
};

struct in6_addr {
};

struct sock_common {
	__u32 skc_daddr, skc_rcv_saddr;
	__u16 skc_dport, skc_num, skc_family;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
	struct pid *sk_peer_pid;
};

struct socket {
	short type;
	struct sock *sk;
};

struct unix_address {
	int len;
	struct sockaddr_un {
	} name[0];
};

struct unix_sock {
	struct unix_address *addr;
	struct unix_sock *peer;
};

struct linux_binprm {
	unsigned int secureexec : 1;
	unsigned int interp_flags;
};

struct trace_event_raw_sched_process_exit {
	bool group_dead;
};

#pragma clang attribute pop

/* These two have the layout of the user ABI. */
struct siginfo_head {
	int signo, error, code, padding;
	__u64 address;
	int syscall;
	unsigned int audit_arch;
};

struct sigaction_head {
	__u64 handler;
	__u64 flags;
};
