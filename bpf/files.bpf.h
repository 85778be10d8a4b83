/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The identity and the path of a file, and the path of a cgroup. */
#pragma once

#include "scope.bpf.h"

#define MAX_PATH_STEPS 128
#define NAME_SIZE 256

/* FMODE_BACKING has been each of these bits, and each has also meant something else. */
#define MAYBE_BACKING_FILE (3U << 24)

/*
 * The path that the process opened. A mapping on overlayfs holds a file of the layer beneath,
 * which keeps that path in a member after the struct file.
 */
static __always_inline struct path *opened_path(struct file *file)
{
	struct backing_file *backing = (struct backing_file *)file;
	struct super_block *sb;

	if (bpf_core_field_exists(backing->user_path) &&
	    (KERNEL_READ(file, f_mode) & MAYBE_BACKING_FILE)) {
		sb = KERNEL_READ(backing, user_path.dentry, d_sb);
		if (sb == KERNEL_READ(backing, user_path.mnt, mnt_sb) &&
		    KERNEL_READ(sb, s_stack_depth) > 0)
			return (struct path *)MEMBER_ADDRESS(file, struct backing_file, user_path);
	}
	return (struct path *)MEMBER_ADDRESS(file, struct file, f_path);
}

/* Newer kernels keep a flag in the top bit of the nanoseconds. */
#define NANOSECONDS(inode, seconds, rest) \
	(KERNEL_READ(inode, seconds) * 1000000000ULL + (KERNEL_READ(inode, rest) & 0x7fffffff))

/* name is i_mtime or i_ctime. */
#define INODE_TIME(inode, name)                                                  \
	({                                                                       \
		struct inode___private_timespec *hidden = (void *)(inode);       \
		struct inode___timespec *plain = (void *)(inode);                \
		bpf_core_field_exists((inode)->name##_sec)                       \
			? NANOSECONDS(inode, name##_sec, name##_nsec)            \
		: bpf_core_field_exists(hidden->__##name)                        \
			? NANOSECONDS(hidden, __##name.tv_sec, __##name.tv_nsec) \
			: NANOSECONDS(plain, name.tv_sec, name.tv_nsec);         \
	})

/* Returns the file's link count. The version is that of the inode that holds the data. */
VERIFIED_ONCE int identify_file(__u64 file_address, struct ft_file_id *id)
{
	struct file *file = (struct file *)file_address;
	struct path *path = opened_path(file);
	struct inode *opened = KERNEL_READ(path, dentry, d_inode);
	struct inode *data = KERNEL_READ(file, f_inode);

	if (!id)
		return 0;
	id->inode = KERNEL_READ(opened, i_ino);
	id->device = KERNEL_READ(opened, i_sb, s_dev);
	id->generation = KERNEL_READ(opened, i_generation);
	id->size = KERNEL_READ(data, i_size);
	id->mtime = INODE_TIME(data, i_mtime);
	return (int)KERNEL_READ(opened, i_nlink);
}

static __always_inline struct mount *mount_of(struct vfsmount *vfsmount)
{
	return (struct mount *)((__u64)vfsmount - bpf_core_field_offset(struct mount, mnt));
}

static __always_inline struct path *root_path(struct task_struct *task)
{
	return (struct path *)MEMBER_ADDRESS(KERNEL_READ(task, fs), struct fs_struct, root);
}

static __always_inline void identify_root(struct path *path, struct ft_file_id *id)
{
	struct inode *inode = KERNEL_READ(path, dentry, d_inode);
	struct mount *mount = mount_of(KERNEL_READ(path, mnt));

	id->inode = KERNEL_READ(inode, i_ino);
	id->device = KERNEL_READ(inode, i_sb, s_dev);
	id->generation = KERNEL_READ(mount, mnt_id);
	id->size = 0;
	id->mtime = 0;
}

static __always_inline __u64 file_of_descriptor(struct task_struct *task, int fd)
{
	struct fdtable *table = KERNEL_READ(task, files, fdt);

	if (fd < 0 || (__u32)fd >= KERNEL_READ(table, max_fds))
		return 0;
	return kernel_word((__u64)KERNEL_READ(table, fd) + (__u64)fd * sizeof(void *));
}

/* Adds a component to s->path. Non-zero if there is no room for it. */
static __always_inline int append_name(struct scratch *s, const void *name)
{
	__u64 used = s->path_size;
	long size;

	if (used > FT_PATH_SIZE - NAME_SIZE)
		return 1;
	size = bpf_probe_read_kernel_str(s->path + used, NAME_SIZE, name);
	if (size <= 0)
		return 1;
	s->path_size += size;
	return 0;
}

static __always_inline int path_step(struct scratch *s, __u32 index)
{
	struct dentry *dentry, *parent;
	struct mount *mount, *outer;

	if (s->walk_node == s->root_dentry && s->walk_mount == s->root_mount)
		return 1;
	dentry = (struct dentry *)s->walk_node;
	mount = (struct mount *)s->walk_mount;
	if (dentry == KERNEL_READ(mount, mnt.mnt_root)) {
		outer = KERNEL_READ(mount, mnt_parent);
		s->walk_node = (__u64)KERNEL_READ(mount, mnt_mountpoint);
		s->walk_mount = (__u64)outer;
		return outer == mount;
	}
	parent = KERNEL_READ(dentry, d_parent);
	s->walk_node = (__u64)parent;
	return append_name(s, KERNEL_READ(dentry, d_name.name)) || parent == dentry;
}
SCRATCH_LOOP(path_step)

/* Leaves in s->path the file's path from the current task's root. */
VERIFIED_ONCE int walk_file_path(struct scratch *s, __u64 file_address)
{
	struct path *root = root_path(current_task());
	struct path *path = opened_path((struct file *)file_address);

	if (!s)
		return 0;
	s->root_dentry = (__u64)KERNEL_READ(root, dentry);
	s->root_mount = (__u64)mount_of(KERNEL_READ(root, mnt));
	s->walk_node = (__u64)KERNEL_READ(path, dentry);
	s->walk_mount = (__u64)mount_of(KERNEL_READ(path, mnt));
	s->path_size = 0;
	REPEAT(MAX_PATH_STEPS, path_step, s);
	return 0;
}

static __always_inline int cgroup_step(struct scratch *s, __u32 index)
{
	struct kernfs_node *node;

	node = (struct kernfs_node *)s->walk_node;
	s->walk_node = (__u64)kernfs_parent(node);
	return !s->walk_node || append_name(s, KERNEL_READ(node, name));
}
SCRATCH_LOOP(cgroup_step)

static __always_inline void walk_cgroup_path(struct scratch *s, struct cgroup *cgroup)
{
	s->walk_node = (__u64)KERNEL_READ(cgroup, kn);
	s->path_size = 0;
	REPEAT(FT_MAX_CGROUP_DEPTH, cgroup_step, s);
}

/* Copies s->path into a record and returns its size. */
static __always_inline __u64 take_path(struct scratch *s, char *to)
{
	__u64 size = s->path_size;

	KEEP(size);
	if (size > FT_PATH_SIZE)
		return 0;
	bpf_probe_read_kernel(to, size, s->path);
	return size;
}
