/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads how much memory a process, a memory cgroup and the host are using. Sizes are in pages. */
#pragma once

#include "state.bpf.h"

#define MM_FILEPAGES 0
#define MM_ANONPAGES 1
#define MM_SHMEMPAGES 3
#define MAX_CPUS 8192
#define MAX_ZONES 4096
#define MAX_MEMCG_DEPTH 32
#define UNCOUNTED_PAGES 256 /* that CPUs may hold back from a total */

/* The places of three counters in kernels that leave out those which a cgroup does not keep. */
#define PACKED_ANON 14
#define PACKED_FILE 16
#define PACKED_SHMEM 19

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct percpu_counter___whole {
	__s64 count;
	__s32 *counters;
};

struct mm_struct___per_cpu {
	struct percpu_counter___whole rss_stat[4];
};

struct mm_struct___atomic {
	struct mm_rss_stat {
		long count[4]; /* unread, but clang 21 crashes on a member that is empty */
	} rss_stat;
};

struct task_struct___cached {
	struct task_rss_stat {
		int count[4];
	} rss_stat;
};

struct bpf_array {
	void *pptrs[1];
};

enum node_stat_item {
	NR_INACTIVE_ANON,
	NR_ACTIVE_ANON,
	NR_INACTIVE_FILE,
	NR_ACTIVE_FILE,
	NR_UNEVICTABLE,
	NR_ANON_MAPPED,
	NR_FILE_PAGES,
	NR_SHMEM,
};

enum zone_stat_item {
	NR_FREE_PAGES
};

struct atomic_long {
	long counter;
};

struct zone {
	struct pglist_data *zone_pgdat;
	struct atomic_long managed_pages, vm_stat[1];
};

struct zoneref {
	struct zone *zone;
};

struct pglist_data {
	struct zonelist {
		struct zoneref _zonerefs[1];
	} node_zonelists[1];
	struct atomic_long vm_stat[1];
};

struct mem_cgroup_per_node {
	struct lruvec {
		struct pglist_data *pgdat;
	} lruvec;
};

struct memcg_vmstats {
	long state[1];
};

/* It begins with its cgroup_subsys_state. */
struct mem_cgroup {
	struct page_counter {
		struct atomic_long usage;
		unsigned long max;
	} memory;
	bool oom_group;
	struct memcg_vmstats *vmstats;
	struct atomic_long memory_events_local[1];
	struct mem_cgroup_per_node *nodeinfo[1];
};

enum memcg_memory_event {
	MEMCG_OOM
};

enum cgroup_subsys_id {
	memory_cgrp_id
};

#pragma clang attribute pop

#define NODE_ITEM(name) bpf_core_enum_value(enum node_stat_item, name)

struct usage {
	__u64 total, free;
	__u64 anon, file, shmem; /* file includes shmem */
	__u64 reclaimable;
};

/* An item of an array of longs, which can be a little below zero. */
VERIFIED_ONCE __u64 read_counter(__u64 array, __u64 index)
{
	__s64 value = (__s64)kernel_word(array + index * sizeof(long));

	return value > 0 ? value : 0;
}

/* The verifier allows no arithmetic on a map's address until it has been through memory. */
static __always_inline __u64 as_number(struct scratch *s, void *pointer)
{
	*(volatile __u64 *)&s->cursor_end = (__u64)pointer;
	return *(volatile __u64 *)&s->cursor_end;
}

/* Adds to s->words[0] one CPU's part of the counter at s->cursor. */
static __always_inline int add_cpu_part(struct scratch *s, __u32 cpu)
{
	void *ours = bpf_map_lookup_percpu_elem(&scratches, &(__u32){ 0 }, cpu);
	__u64 offset;

	if (!ours)
		return 1;
	/* Each CPU has all its variables at one offset, which a map of ours shows. */
	offset = as_number(s, ours) -
		 kernel_word(MEMBER_ADDRESS(as_number(s, &scratches), struct bpf_array, pptrs));
	s->words[0] += (__s32)kernel_number(s->cursor + offset, sizeof(__s32));
	return 0;
}
SCRATCH_LOOP(add_cpu_part)

/* Unless it is exact, it can be out by 128 KiB or more for each CPU. */
VERIFIED_ONCE __u64 resident_pages(struct scratch *s, __u64 task_address, __u32 kind, __u32 exact)
{
	struct task_struct___cached *cached = (void *)task_address;
	__u64 mm = (__u64)KERNEL_READ((struct task_struct *)task_address, mm);
	struct percpu_counter___whole *counter;

	if (!s || !mm)
		return 0;
	if (bpf_core_field_exists(struct mm_struct___per_cpu, rss_stat)) {
		counter = (void *)(MEMBER_ADDRESS(mm, struct mm_struct___per_cpu, rss_stat) +
				   (__u64)kind * bpf_core_type_size(struct percpu_counter___whole));
		s->words[0] = KERNEL_READ(counter, count);
		s->cursor = (__u64)KERNEL_READ(counter, counters);
		if (exact)
			REPEAT(MAX_CPUS, add_cpu_part, s);
	} else if (bpf_core_field_exists(struct mm_struct___atomic, rss_stat)) {
		s->words[0] = kernel_word(MEMBER_ADDRESS(mm, struct mm_struct___atomic, rss_stat) +
					  kind * sizeof(long));
		if (bpf_core_field_exists(cached->rss_stat))
			s->words[0] += (int)kernel_number(
				(__u64)&cached->rss_stat.count + kind * sizeof(int), sizeof(int));
	} else {
		return 0;
	}
	return (__s64)s->words[0] > 0 ? s->words[0] : 0;
}

static __always_inline __u64 process_pages(struct scratch *s, __u64 task, bool exact)
{
	return resident_pages(s, task, MM_FILEPAGES, exact) +
	       resident_pages(s, task, MM_ANONPAGES, exact) +
	       resident_pages(s, task, MM_SHMEMPAGES, exact);
}

/* NULL in a kernel without memory cgroups. */
static __always_inline struct mem_cgroup *memcg_of(struct task_struct *task)
{
	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
		return NULL;
	return (struct mem_cgroup *)kernel_word(
		MEMBER_ADDRESS(KERNEL_READ(task, cgroups), struct css_set, subsys) +
		sizeof(void *) * bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
}

static __always_inline struct mem_cgroup *memcg_parent(struct mem_cgroup *memcg)
{
	return (struct mem_cgroup *)KERNEL_READ((struct cgroup_subsys_state *)memcg, parent);
}

static __always_inline bool is_about(__u64 a, __u64 b, __u64 slack)
{
	return a <= b + slack && b <= a + slack;
}

/*
 * The layout of a cgroup's counters is not in the BTF, and they are brought up to date only now and
 * then. So they count only if they agree with the sizes of its LRU lists, which come first in
 * every layout, and with its usage. Non-zero if they do.
 */
VERIFIED_ONCE int read_split(struct usage *usage, __u64 counters, __u32 packed)
{
	__u64 anon_list =
		read_counter(counters, NR_INACTIVE_ANON) + read_counter(counters, NR_ACTIVE_ANON);
	__u64 file_list =
		read_counter(counters, NR_INACTIVE_FILE) + read_counter(counters, NR_ACTIVE_FILE);
	__u64 locked = read_counter(counters, NR_UNEVICTABLE);
	__u64 all = anon_list + file_list + locked, slack = all / 8 + UNCOUNTED_PAGES;

	if (!usage)
		return 0;
	usage->anon = read_counter(counters, packed ? PACKED_ANON : NODE_ITEM(NR_ANON_MAPPED));
	usage->file = read_counter(counters, packed ? PACKED_FILE : NODE_ITEM(NR_FILE_PAGES));
	usage->shmem = read_counter(counters, packed ? PACKED_SHMEM : NODE_ITEM(NR_SHMEM));
	return is_about(usage->anon + usage->file, all, slack) &&
	       is_about(usage->anon + usage->shmem, anon_list, slack + locked) &&
	       all <= usage->total - usage->free + slack;
}

static __always_inline bool read_cgroup_split(struct mem_cgroup *memcg, struct usage *usage)
{
	__u64 counters;

	if (!bpf_core_field_exists(memcg->vmstats))
		return false;
	counters = MEMBER_ADDRESS(KERNEL_READ(memcg, vmstats), struct memcg_vmstats, state);
	return read_split(usage, counters, true) || read_split(usage, counters, false);
}

struct zone_walk {
	struct usage *usage;
	__u64 zones, node;
};

/* A node's zones are together in the list. */
static long add_zone(__u32 index, struct zone_walk *walk)
{
	struct zoneref *ref =
		(void *)(walk->zones + (__u64)index * bpf_core_type_size(struct zoneref));
	struct zone *zone = KERNEL_READ(ref, zone);
	__u64 node = (__u64)KERNEL_READ(zone, zone_pgdat);
	__u64 counters = MEMBER_ADDRESS(node, struct pglist_data, vm_stat);
	struct usage *usage = walk->usage;

	if (!zone)
		return 1;
	usage->total += KERNEL_READ(zone, managed_pages.counter);
	usage->free += read_counter(MEMBER_ADDRESS(zone, struct zone, vm_stat),
				    bpf_core_enum_value(enum zone_stat_item, NR_FREE_PAGES));
	if (node == walk->node)
		return 0;
	walk->node = node;
	usage->anon += read_counter(counters, NODE_ITEM(NR_ANON_MAPPED));
	usage->file += read_counter(counters, NODE_ITEM(NR_FILE_PAGES));
	usage->shmem += read_counter(counters, NODE_ITEM(NR_SHMEM));
	usage->reclaimable += read_counter(counters, NODE_ITEM(NR_INACTIVE_FILE)) +
			      read_counter(counters, NODE_ITEM(NR_ACTIVE_FILE));
	return 0;
}

/* The root cgroup leads to this CPU's node, which lists all zones, with no kernel symbol needed. */
static __always_inline void read_host_usage(struct mem_cgroup *root, struct usage *usage)
{
	struct mem_cgroup_per_node *part =
		(void *)kernel_word(MEMBER_ADDRESS(root, struct mem_cgroup, nodeinfo) +
				    bpf_get_numa_node_id() * sizeof(void *));
	struct zone_walk walk = {
		.usage = usage,
		.zones = MEMBER_ADDRESS(KERNEL_READ(part, lruvec.pgdat), struct pglist_data,
					node_zonelists[0]._zonerefs),
	};

	*usage = (struct usage){};
	bpf_loop(MAX_ZONES, add_zone, &walk, 0);
}
