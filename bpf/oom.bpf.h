/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The scene of an OOM kill. The killer runs in the trigger: the task whose allocation could not be
 * met. All is read as it sends its SIGKILL, since by the time that user space wakes the memory has
 * been freed, and often the cgroup removed.
 */
#pragma once

#include "capture.bpf.h"
#include "memory_usage.bpf.h"
#include "oom_records.h"
#include "signals.bpf.h"

#define UNLIMITED_PAGES (1ULL << 50)
#define MAX_LISTED_PROCESSES (1 << 17)
#define TRIGGER_STACK_PAGES 16
#define GROUP_KILL_NS 2000000000ULL

/* The kernel runs one OOM killer at a time. */
static struct {
	struct ft_oom_state state;
	struct usage usage, host;
	__u64 time;
	__u64 memcg; /* that ran out, or 0 */
	__u64 group; /* the cgroup that is killed as a whole, or 0 */

	/* The state of the loops. */
	__u64 cursor, root, found_group, least_room, first_task;
	__u64 largest_tasks[FT_OOM_LARGEST];
} oom;

/* Finds the ancestor with the least room, of those that have ever met their limit. */
static long visit_memcg(__u32 index, void *context)
{
	struct mem_cgroup *memcg = (struct mem_cgroup *)oom.cursor;
	__u64 limit = KERNEL_READ(memcg, memory.max);
	__u64 used = KERNEL_READ(memcg, memory.usage.counter);
	__u64 room = limit > used ? limit - used : 0;

	if (!memcg)
		return 1;
	oom.root = oom.cursor;
	oom.cursor = (__u64)memcg_parent(memcg);
	if (KERNEL_READ(memcg, oom_group))
		oom.found_group = (__u64)memcg;
	if (limit >= UNLIMITED_PAGES || room >= oom.least_room ||
	    !read_counter(MEMBER_ADDRESS(memcg, struct mem_cgroup, memory_events_local),
			  bpf_core_enum_value(enum memcg_memory_event, MEMCG_OOM)))
		return 0;
	oom.least_room = room;
	oom.memcg = (__u64)memcg;
	oom.group = oom.found_group;
	oom.usage.total = limit;
	oom.usage.free = limit - used; /* wraps if the limit was lowered */
	return 0;
}

struct ancestry {
	struct mem_cgroup *memcg;
	__u64 wanted;
};

static long climb_to(__u32 index, struct ancestry *ancestry)
{
	if (!ancestry->memcg || (__u64)ancestry->memcg == ancestry->wanted)
		return 1;
	ancestry->memcg = memcg_parent(ancestry->memcg);
	return 0;
}

VERIFIED_ONCE int is_in_memcg(__u64 task, __u64 memcg)
{
	struct ancestry ancestry = { memcg_of((struct task_struct *)task), memcg };

	bpf_loop(MAX_MEMCG_DEPTH, climb_to, &ancestry, 0);
	return (__u64)ancestry.memcg == memcg;
}

/* Keeps a process in place of the smallest so far. Until the end, rss is 1 + its pages. */
VERIFIED_ONCE int consider_process(struct scratch *s, __u64 task)
{
	__u64 size, least = ~0ULL, slot = 0;

	if (!s || !KERNEL_READ((struct task_struct *)task, mm) ||
	    (oom.memcg && !is_in_memcg(task, oom.memcg)))
		return 0;
	size = process_pages(s, task, false) + 1;
	UNROLLED
	for (int i = 0; i < FT_OOM_LARGEST; i++) {
		if (oom.state.largest[i].rss < least) {
			least = oom.state.largest[i].rss;
			slot = i;
		}
	}
	KEEP(slot);
	if (size > least && slot < FT_OOM_LARGEST) {
		oom.state.largest[slot].rss = size;
		oom.largest_tasks[slot] = task;
	}
	return 0;
}

/* Interrupts are off, so no task in the list can be freed. */
static __always_inline int next_process(struct scratch *s, __u32 index)
{
	__u64 link = kernel_word(MEMBER_ADDRESS(oom.cursor, struct task_struct, tasks));

	consider_process(s, oom.cursor);
	oom.cursor = link - bpf_core_field_offset(struct task_struct, tasks);
	return !link || oom.cursor == oom.first_task;
}
SCRATCH_LOOP(next_process)

VERIFIED_ONCE int describe_process(struct scratch *s, __u64 task, struct ft_oom_process *process)
{
	struct task_struct *leader = KERNEL_READ((struct task_struct *)task, group_leader);

	if (!s || !process || !task)
		return 0;
	process->rss = process_pages(s, task, true) * FT_PAGE_SIZE;
	process->pid = visible_id((__u64)leader);
	bpf_core_read(process->comm, sizeof(process->comm), &leader->comm);
	return 0;
}

/*
 * A charge fails a little short of the limit, and more may have been freed since: much more in the
 * kill of a whole group. But if the host is short too, only a cgroup that is still full is blamed.
 */
VERIFIED_ONCE int find_what_ran_out(__u64 victim)
{
	bool host_is_short;
	__u64 tolerance;

	oom.cursor = (__u64)memcg_of((struct task_struct *)victim);
	oom.memcg = oom.root = oom.found_group = 0;
	oom.least_room = ~0ULL;
	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
		return 0;
	bpf_loop(MAX_MEMCG_DEPTH, visit_memcg, NULL, 0);
	read_host_usage((struct mem_cgroup *)oom.root, &oom.host);
	host_is_short = oom.host.free + oom.host.reclaimable < oom.host.total / 8;
	tolerance = host_is_short ? oom.usage.total / 128 + UNCOUNTED_PAGES
				  : oom.usage.total / (oom.group ? 1 : 8);
	if (oom.memcg && oom.least_room <= tolerance)
		return read_cgroup_split((struct mem_cgroup *)oom.memcg, &oom.usage)
			       ? FT_OOM_IN_CGROUP | FT_OOM_HAS_SPLIT
			       : FT_OOM_IN_CGROUP;
	oom.memcg = 0;
	oom.group = oom.found_group;
	oom.usage = oom.host;
	return host_is_short ? FT_OOM_IN_HOST | FT_OOM_HAS_SPLIT : 0;
}

VERIFIED_ONCE int read_oom_state(struct scratch *s, __u64 victim)
{
	struct ft_oom_state *state = &oom.state;
	__u64 trigger = (__u64)current_task();

	if (!s)
		return 0;
	*state = (struct ft_oom_state){ .flags = find_what_ran_out(victim) };
	state->flags |= oom.group ? FT_OOM_WHOLE_GROUP : 0;
	state->flags |= oom.memcg && !is_in_memcg(trigger, oom.memcg) ? FT_OOM_TRIGGER_OUTSIDE : 0;
	state->limit = oom.usage.total * FT_PAGE_SIZE;
	state->usage = (oom.usage.total - oom.usage.free) * FT_PAGE_SIZE;
	state->anon = oom.usage.anon * FT_PAGE_SIZE;
	state->shmem = oom.usage.shmem * FT_PAGE_SIZE;
	if (oom.usage.file > oom.usage.shmem)
		state->file = (oom.usage.file - oom.usage.shmem) * FT_PAGE_SIZE;
	state->trigger_tid = visible_id(trigger);
	describe_process(s, trigger, &state->trigger);

	__builtin_memset(oom.largest_tasks, 0, sizeof(oom.largest_tasks));
	oom.cursor = oom.first_task =
		(__u64)KERNEL_READ((struct task_struct *)victim, group_leader);
	REPEAT(MAX_LISTED_PROCESSES, next_process, s);
	UNROLLED
	for (int i = 0; i < FT_OOM_LARGEST; i++)
		describe_process(s, oom.largest_tasks[i], &state->largest[i]);
	return 0;
}

/* The victims of a group die one by one, and each is told how things stood before the first. */
static __always_inline bool continues_group_kill(struct task_struct *victim, __u64 now)
{
	return oom.group && now - oom.time < GROUP_KILL_NS &&
	       oom.state.trigger_tid == visible_id((__u64)current_task()) &&
	       is_in_memcg((__u64)victim, oom.group);
}

static __always_inline int list_code_mapping(struct scratch *s, __u32 index)
{
	struct vm_area_struct *vma = vma_from(&s->vmas, s->cursor);

	if (!vma)
		return 1;
	s->cursor = s->vmas.range_last + 1;
	if (KERNEL_READ(vma, vm_flags) & FT_MAP_EXEC)
		emit_mapping(s, (__u64)vma);
	return 0;
}
SCRATCH_LOOP(list_code_mapping)

/* s->regs are the current thread's. */
static __always_inline void copy_trigger(struct scratch *s)
{
	struct walk *w = bpf_map_lookup_elem(&walks, &(__u32){ WALKER_OF_OOM });

	count_capture();
	s->header.tid = FT_TRIGGER_TID;
	s->cursor = s->last_file = 0;
	forget_leaf(&s->vmas);
	REPEAT(MAX_MAPPINGS, list_code_mapping, s);
	begin_memory(s, KERNEL_READ(current_task(), mm));
	copy_stack(s, s->regs.slot[FT_SP], TRIGGER_STACK_PAGES);
	if (!w || !walk_begin(w, CROWDED_WALKED_BLOCKS))
		return;
	w->header = s->header;
	w->header.type = FT_MEMORY;
	walk_from(w, &s->regs);
}

/* Its memory goes into the victim's crash, so it must be ours to look at, and to keep. */
static __always_inline bool may_copy_trigger(void)
{
	struct task_struct *task = current_task();

	return current_process() && is_dumpable(task, KERNEL_READ(task, mm)) && !in_storm() &&
	       crash_ring_eighths() < 4;
}

SEC("deferred/signal_generate")
int on_oom_kill(__u64 *args)
{
	struct task_struct *victim = (struct task_struct *)args[2];
	struct ft_process *process;
	struct ft_oom *record;
	struct scratch *s;
	bool by_itself;
	__u64 size = 0;

	if ((int)args[4] == TRACE_SIGNAL_IGNORED || !is_oom_kill((int)args[0], args[1], victim))
		return 0;
	process = watched_process(victim);
	s = scratch_of(SCRATCH_SIGNAL_SENT);
	if (!process || process->exits || !s)
		return 0;
	fill_header(&s->header, FT_OOM, victim, process);
	s->lost_records = 0;
	if (!continues_group_kill(victim, s->header.time))
		read_oom_state(s, (__u64)victim);
	oom.time = s->header.time;

	by_itself = KERNEL_READ(victim, tgid) == typed_task()->tgid;
	copy_regs(&s->regs, user_regs(typed_task()), typed_task());
	record = &s->record.oom;
	record->header = s->header;
	bpf_probe_read_kernel(&record->state, sizeof(oom.state), &oom.state);
	record->state.flags |= by_itself ? FT_OOM_BY_ITSELF : 0;
	record->rss = process_pages(s, (__u64)victim, true) * FT_PAGE_SIZE;
	record->score_adjustment = KERNEL_READ(victim, signal, oom_score_adj);
	record->has_stack = !by_itself && may_copy_trigger();
	bpf_probe_read_kernel(&record->trigger_regs, sizeof(s->regs), &s->regs);
	if (oom.memcg) {
		walk_cgroup_path(s, KERNEL_READ((struct cgroup_subsys_state *)oom.memcg, cgroup));
		size = take_path(s, record->path);
	}
	record->path_size = size;
	emit_essential(s, sizeof(*record) + size);
	if (record->has_stack)
		copy_trigger(s);
	__sync_fetch_and_add(&process->lost_records, s->lost_records);
	return 0;
}
