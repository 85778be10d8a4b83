/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The routines that walk the kernel's structures, or read the traced process's. */
#pragma once

#include "d_routine.bpf.h"

#define MAX_ANCESTORS 256
#define MAX_ARGUMENTS_SIZE 79 /* DTrace's pr_psargs */
#define UPID_SIZE 16

static __always_inline __u64 slot_value(const struct d_work *w, __u64 slot)
{
	barrier_var(slot);
	return slot < FT_KERNEL_SLOTS ? w->regs.slot[slot] : 0;
}

/* The two words are a struct ft_arg. One that is all zeroes is an argument that the probe lacks. */
ROUTINE2(d_site_argument, __u64 first_word, __u64 second_word)
{
	union {
		__u64 words[2];
		struct ft_arg arg;
	} spec = { { first_word, second_word } };
	const struct ft_arg *arg = &spec.arg;
	__u64 value, size = arg->size, unused_bits = 64 - 8 * size;

	if (!second_word)
		return give(w, 0);
	if (!(arg->flags & FT_ARG_AVAILABLE) || arg->origin == FT_TLS)
		return fault(w, D_FAULT_OPERATION, 0);
	value = arg->displacement + slot_value(w, arg->base) + slot_value(w, arg->origin) +
		ft_arg_index(arg, slot_value(w, arg->index));
	if (arg->flags & FT_ARG_MEMORY) {
		if (bpf_copy_from_user(w->values, size & 15, (void *)FT_UNTAGGED(value)))
			return fault(w, D_FAULT_ADDRESS, value);
		value = w->values[0];
	}
	value = value >> (arg->flags & FT_ARG_HIGH_BYTE ? 8 : 0) << unused_bits;
	return give(w, arg->flags & FT_ARG_SIGNED ? (__u64)((__s64)value >> unused_bits)
						  : value >> unused_bits);
}

/* For the library, whose clauses must not fault: 0 for what cannot be read. */
ROUTINE1(d_peek, __u64 address)
{
	return give(w, kernel_word(address));
}

/* In a program that may sleep, this brings the page in. */
ROUTINE1(d_is_readable, __u64 address)
{
	return give(w, !bpf_copy_from_user(w->values, 1, (void *)FT_UNTAGGED(address)));
}

/* values[0] is where a member of the list has the address of the next. */
STEP(follow_link)
{
	__u64 next = kernel_word(w->result + w->values[0]);

	spend(w, D_COST_OF_KERNEL_STEP / 4);
	w->result = next ?: w->result;
	return !next;
}

ROUTINE2(d_last_link, __u64 first, __u64 offset)
{
	w->result = first;
	w->values[0] = offset;
	repeat(w, 4 * MAX_ANCESTORS, follow_link);
	return D_FAULT_NONE;
}

STEP(space_out)
{
	if (!*at(w, OUT, index))
		*at(w, OUT, index) = ' ';
	return false;
}

ROUTINE2(d_arguments, __u64 start, __u64 end)
{
	__u64 size = end > start ? end - start - 1 : 0;

	size = masked(size < MAX_ARGUMENTS_SIZE ? size : MAX_ARGUMENTS_SIZE);
	if (bpf_copy_from_user(at(w, OUT, 0), size, (void *)start))
		return fault(w, D_FAULT_ADDRESS, start);
	repeat(w, size, space_out);
	return give_string(w, OUT, 0, size);
}

/*
 * Puts one more component before `start` in OUT. values[0] is the dentry, values[1] its vfsmount,
 * and values[2] the struct path at which to stop. `at` is set once the path is whole.
 */
STEP(prepend_component)
{
	__u64 dentry = w->values[0], mount = w->values[1] - CONSTANT(D_OFFSET_MOUNT_MNT), parent;
	__u64 name = dentry + CONSTANT(D_OFFSET_DENTRY_NAME) + CONSTANT(D_OFFSET_QSTR_NAME);

	spend(w, D_COST_OF_KERNEL_STEP);
	w->at = w->values[1] == kernel_word(w->values[2]) &&
		dentry == kernel_word(w->values[2] + sizeof(void *));
	if (w->at)
		return true;
	if (dentry == kernel_word(w->values[1])) {
		parent = kernel_word(mount + CONSTANT(D_OFFSET_MOUNT_PARENT));
		w->values[0] = kernel_word(mount + CONSTANT(D_OFFSET_MOUNT_POINT));
		w->values[1] = parent + CONSTANT(D_OFFSET_MOUNT_MNT);
		w->at = parent == mount;
		return w->at;
	}
	w->values[0] = kernel_word(dentry + CONSTANT(D_OFFSET_DENTRY_PARENT));
	if (w->values[0] == dentry || load_first(w, kernel_word(name)) || w->length + 4 > w->start)
		return true;
	w->start -= w->length + 1;
	*at(w, OUT, w->start) = '/';
	bpf_probe_read_kernel(at(w, OUT, w->start + 1), masked(w->length), at(w, FIRST, 0));
	return false;
}

/* What is too long, or is in no directory as a pipe is, begins with "...". */
ROUTINE2(d_path, __u64 path, __u64 root)
{
	if (bpf_probe_read_kernel(w->values, 2 * sizeof(void *), (void *)path))
		return fault(w, D_FAULT_ADDRESS, path);
	w->result = w->values[0];
	w->values[0] = w->values[1];
	w->values[1] = w->result;
	w->values[2] = root;
	w->start = w->end = masked(-1);
	w->at = 0;
	repeat(w, MAX_ANCESTORS, prepend_component);
	if (!w->at)
		__builtin_memset(at(w, OUT, w->start -= 3), '.', 3);
	else if (w->start == w->end)
		*at(w, OUT, --w->start) = '/';
	return give_string(w, OUT, w->start, w->end);
}

/* values[0] is a task, values[1] the pid to find, and values[2] the level of its namespace. */
STEP(visit_ancestor)
{
	__u64 leader = kernel_word(w->values[0] + CONSTANT(D_OFFSET_TASK_LEADER));
	__u64 pid = kernel_word(leader + CONSTANT(D_OFFSET_TASK_PID));
	__u64 number = pid + CONSTANT(D_OFFSET_PID_NUMBERS) + w->values[2] * UPID_SIZE;

	spend(w, D_COST_OF_KERNEL_STEP);
	if (w->values[2] > (__u32)kernel_word(pid + CONSTANT(D_OFFSET_PID_LEVEL)))
		return true;
	w->result = (__u32)kernel_word(number) == w->values[1];
	w->values[0] = kernel_word(leader + CONSTANT(D_OFFSET_TASK_PARENT));
	return w->result || w->values[0] == leader;
}

ROUTINE3(d_descends, __u64 task, __u64 pid, __u64 level)
{
	w->values[0] = task;
	w->values[1] = pid;
	w->values[2] = level;
	w->result = false;
	repeat(w, MAX_ANCESTORS, visit_ancestor);
	return D_FAULT_NONE;
}

/* values[0] is a cgroup, which begins with its own css, and values[1] the id to find. */
STEP(visit_cgroup)
{
	__u64 node = kernel_word(w->values[0] + CONSTANT(D_OFFSET_CGROUP_NODE));

	spend(w, D_COST_OF_KERNEL_STEP);
	w->result = kernel_word(node + CONSTANT(D_OFFSET_NODE_ID)) == w->values[1];
	w->values[0] = kernel_word(w->values[0] + CONSTANT(D_OFFSET_CSS_PARENT));
	return w->result || !w->values[0];
}

ROUTINE2(d_is_in_cgroup, __u64 cgroup, __u64 id)
{
	w->values[0] = cgroup;
	w->values[1] = id;
	repeat(w, MAX_ANCESTORS, visit_cgroup);
	return D_FAULT_NONE;
}
