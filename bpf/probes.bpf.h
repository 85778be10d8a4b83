/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The USDT handler: one program for every site, driven by a table that user space compiles from
 * the probes' notes. It is sleepable, so it can read a string on a page that is not resident.
 */
#pragma once

#include "history.bpf.h"
#include "machine.bpf.h"
#include "scope.bpf.h"

TABLE(sites, __u32, struct ft_site, FT_MAX_SITES);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, FT_MAX_PROBES);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct ft_probe_state));
} probe_states SEC(".maps");

/* The record being built. It belongs to the thread, since this program can be preempted. */
struct hit {
	__u64 last_cookie;
	__u64 breakpoint_notifier; /* these two are for unarmed.bpf.h */
	bool armed;
	struct ft_regs regs;
	struct vma_finder vmas;
	__u32 used; /* of the data */
	__u32 strings_left;
	struct ft_header header;
	__u32 site;
	__u16 unreadable;
	__u16 truncated;
	union {
		__u64 args[FT_MAX_ARGS + 1];
		/* Doubled, because the verifier bounds an offset and a size separately. */
		__u8 data[2 * FT_PROBE_DATA_SIZE + 8];
	};
};

TABLE(hits, __u32, struct hit, 1 << 16);

static __always_inline __u64 slot_value(const struct hit *hit, __u64 slot)
{
	KEEP(slot);
	return slot < FT_SLOTS ? hit->regs.slot[slot] : 0;
}

/*
 * Events go into snapshots, so memory that is marked MADV_DONTDUMP counts as unreadable. It looks
 * twice, since another thread may be changing the mappings.
 */
VERIFIED_ONCE int may_record(struct hit *hit, __u64 address, __u64 size)
{
	__u64 last = address + size - !!size;

	if (!hit)
		return false;
	UNROLLED
	for (int look = 0; look < 2; look++) {
		if (may_dump(&hit->vmas, address) &&
		    (last <= hit->vmas.range_last || may_dump(&hit->vmas, last)))
			return true;
		forget_leaf(&hit->vmas);
	}
	return false;
}

VERIFIED_ONCE int fetch_argument(struct hit *hit, struct ft_site *site, __u32 index)
{
	const struct ft_arg *arg;
	__u64 value, size, unused_bits;

	if (!hit || !site || index >= FT_MAX_ARGS)
		return 0;
	arg = &site->args[index];
	size = arg->size;
	value = arg->displacement + slot_value(hit, arg->base) + slot_value(hit, arg->origin) +
		ft_arg_index(arg, slot_value(hit, arg->index));
	if (arg->flags & FT_ARG_MEMORY)
		value = FT_UNTAGGED(value);
	hit->args[index] = 0;
	if (!(arg->flags & FT_ARG_AVAILABLE) || !IS_WITHIN(size, 1, sizeof(value)) ||
	    ((arg->flags & FT_ARG_MEMORY) &&
	     (!may_record(hit, value, size) || bpf_copy_from_user(&value, size, (void *)value)))) {
		hit->unreadable |= 1 << index;
		return 0;
	}
	if (arg->flags & FT_ARG_HIGH_BYTE)
		value >>= 8;
	unused_bits = 64 - 8 * size;
	value <<= unused_bits;
	hit->args[index] = arg->flags & FT_ARG_SIGNED ? (__u64)((__s64)value >> unused_bits)
						      : value >> unused_bits;
	return 0;
}

/* Returns the length, which is room if the string is longer than room - 1, or an error. */
static __always_inline long read_c_string(__u8 *to, __u64 room, __u64 address)
{
	long size = bpf_probe_read_user_str(to, room + 1, (void *)address);
	__u8 byte;

	if (size < 0) {
		/* That helper takes no page faults. Take them here; the second may well fail. */
		bpf_copy_from_user(&byte, 1, (void *)address);
		size = bpf_probe_read_user_str(to, room + 1, (void *)address);
	}
	if (size < 0) {
		bpf_copy_from_user(&byte, 1, (void *)(address + room));
		size = bpf_probe_read_user_str(to, room + 1, (void *)address);
	}
	return size > 0 ? size - 1 : size; /* some kernels do not count an empty string's NUL */
}

VERIFIED_ONCE int fetch_string(struct hit *hit, struct ft_site *site, __u32 index)
{
	__u64 used, room, wanted, size, address;
	__u8 *to;

	if (!hit || !site || index >= FT_MAX_ARGS || !(site->args[index].flags & FT_ARG_STRING))
		return 0;
	used = hit->used;
	if (used > FT_PROBE_DATA_SIZE || !hit->strings_left)
		return 0;
	/* Each string may take an equal share of what the ones before it left. */
	room = (FT_PROBE_DATA_SIZE - used) / hit->strings_left-- - sizeof(__u16);
	if (!IS_WITHIN(room, 1, FT_PROBE_DATA_SIZE) || (hit->unreadable & 1 << index))
		return 0;

	to = hit->data + used + sizeof(__u16);
	address = FT_UNTAGGED(hit->args[index]);
	if (site->args[index].flags & FT_ARG_COUNTED) {
		wanted = hit->args[index + 1];
		size = wanted < room ? wanted : room;
		KEEP(size);
		if (size > FT_PROBE_DATA_SIZE || bpf_copy_from_user(to, size, (void *)address))
			wanted = -1;
	} else {
		wanted = read_c_string(to, room, address);
	}
	if ((__s64)wanted < 0 ||
	    (wanted && !may_record(hit, address, wanted < room ? wanted : room))) {
		hit->unreadable |= 1 << index;
		return 0;
	}
	if (wanted >= room) {
		hit->truncated |= 1 << index;
		wanted = room - 1;
	}
	to[-2] = wanted;
	to[-1] = wanted >> 8;
	hit->used = used + sizeof(__u16) + wanted;
	return 0;
}

VERIFIED_ONCE int fetch_arguments(struct hit *hit, struct ft_site *site)
{
	if (!hit || !site)
		return 0;
	UNROLLED
	for (__u32 i = 0; i < FT_MAX_ARGS; i++) {
		if (i >= site->arg_count)
			break;
		fetch_argument(hit, site, i);
	}
	UNROLLED
	for (__u32 i = 0; i < FT_MAX_ARGS; i++) {
		if (!hit->strings_left)
			break;
		fetch_string(hit, site, i);
	}
	return 0;
}

static __always_inline struct hit *hit_of(__u32 kernel_tid)
{
	struct hit *hit = bpf_map_lookup_elem(&hits, &kernel_tid);

	if (hit)
		return hit;
	bpf_map_update_elem(&hits, &kernel_tid, (void *)zeroes, BPF_NOEXIST);
	return bpf_map_lookup_elem(&hits, &kernel_tid);
}

/*
 * A link is replaced by attaching the new one first, so that no hit falls between the two. The
 * kernel then runs both for each hit, newest first, and the older one has to stand aside.
 */
static __always_inline bool already_reported(struct hit *hit, __u64 cookie)
{
	if ((__u32)cookie == (__u32)hit->last_cookie && cookie < hit->last_cookie)
		return true;
	hit->last_cookie = cookie;
	return false;
}

/* A wake-up costs the target ten times the probe. The reader polls, unless the ring is filling. */
static __always_inline void submit(struct hit *hit, __u64 size)
{
	__u64 waiting = bpf_ringbuf_query(&probe_ring, BPF_RB_AVAIL_DATA);
	bool crossing = waiting < probe_wakeup_level && waiting + size + 16 >= probe_wakeup_level;

	if (bpf_ringbuf_output(&probe_ring, &hit->header, size,
			       crossing ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		count_lost(FT_STREAM_PROBES);
}

/* A function of its own, so that no compiler adds its variables to on_probe()'s stack. */
VERIFIED_ONCE int remember_hit(struct ft_process *process, struct hit *hit, __u64 size, __u32 probe)
{
	if (process && hit && size <= PROBE_RECORD_SIZE)
		history_add(process, (struct ft_probe *)&hit->header, size, probe);
	return 0;
}

/* As fill_header(), but where it can it calls only one helper. */
static __always_inline void fill_hit_header(struct ft_header *header, struct task_struct *task,
					    const struct ft_process *process)
{
	if (tracer_level) {
		fill_header(header, FT_PROBE, current_task(), process);
		return;
	}
	header->time = bpf_ktime_get_ns();
	header->type = FT_PROBE;
	header->serial = process->serial;
	header->pid = task->tgid;
	header->tid = task->pid;
	__builtin_memcpy(header->comm, __builtin_assume_aligned(task->comm, 8),
			 sizeof(header->comm));
}

/*
 * No function here may take more than 48 bytes of stack. Kernels from 6.13 move a larger frame to
 * memory of the CPU's own, where another hit overwrites it while this one sleeps or is preempted.
 */
SEC("deferred")
int on_probe(struct pt_regs *regs)
{
	struct task_struct *task = typed_task();
	struct ft_process *process = current_process();
	__u64 cookie = bpf_get_attach_cookie(regs), size;
	struct ft_probe_state *state;
	__u32 site_id = cookie;
	struct ft_site *site;
	struct hit *hit;

	if (!process)
		return 0;
	hit = hit_of(task->pid);
	if (hit)
		hit->breakpoint_notifier = 0;
	site = bpf_map_lookup_elem(&sites, &site_id);
	state = site ? bpf_map_lookup_elem(&probe_states, &site->probe) : NULL;
	if (!state || state->muted)
		return 0;
	if (!hit) {
		count_lost(FT_STREAM_PROBES);
		return 0;
	}
	if (already_reported(hit, cookie))
		return 0;
	if (state->governed)
		__sync_fetch_and_add(&state->hits, 1);

	load_regs(&hit->regs, regs, task);
	forget_leaf(&hit->vmas);
	hit->site = site_id;
	hit->unreadable = hit->truncated = 0;
	hit->used = site->arg_count * sizeof(__u64);
	hit->strings_left = site->string_count;
	fetch_arguments(hit, site);

	/* Last, so that nothing that can sleep comes between the time and the place in the ring. */
	fill_hit_header(&hit->header, task, process);
	size = sizeof(struct ft_probe) + hit->used;
	KEEP(size);
	if (size > PROBE_RECORD_SIZE)
		size = PROBE_RECORD_SIZE;
	if (!background)
		submit(hit, size);
	remember_hit(process, hit, size, site->probe);
	return 0;
}
