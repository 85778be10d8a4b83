/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Each process's last probe events. They stay in the kernel, apart from the probe stream, so that
 * a stream that overflows does not cost a crash its timeline.
 *
 * They are in a ring, which a busy probe could have to itself. So each probe also has a lane, and
 * an event that is pushed out of the ring moves there if it is one of its probe's last few. A busy
 * probe's events are older than that by then, so it pays only for being counted.
 */
#pragma once

#include "state.bpf.h"

#define PROBE_RECORD_SIZE (sizeof(struct ft_probe) + FT_PROBE_DATA_SIZE)

/* Copying this much costs less than calling a helper. */
#define SHORT_RECORD_WORDS 12
#define LANE_SEARCH_STEPS 8

struct history_key {
	__u32 pid;
	__u32 slot;
};

struct history_entry {
	__u32 stamp; /* 1 + the event's number, or 0 while it is being written */
	__u32 size;
	__u32 lane;
	__u32 lane_hit; /* its number there, modulo 2^16 */
	__u8 record[PROBE_RECORD_SIZE];
};

TABLE(history, struct history_key, struct history_entry, 1 << 16);
TABLE(lanes, struct history_key, struct history_entry, 1 << 14);

/* Where all nearby lanes are taken, probes share one. */
VERIFIED_ONCE __u32 lane_of(struct ft_process *process, __u32 probe)
{
	if (!process)
		return 0;
	UNROLLED
	for (__u32 step = 0; step < LANE_SEARCH_STEPS; step++) {
		__u64 lane = (probe + step) % FT_LANES;
		__u16 owner = process->lane_probes[lane];

		if (!owner)
			process->lane_probes[lane] = probe + 1;
		if (!owner || owner == probe + 1)
			return lane;
	}
	return probe % FT_LANES;
}

/* Call it for an entry of the ring that is about to be overwritten. It changes key->slot. */
static __always_inline void rescue(struct ft_process *process, struct history_key *key,
				   const struct history_entry *entry)
{
	__u32 lane = entry->lane % FT_LANES;

	if (!entry->stamp || (__u16)(process->lane_hits[lane] - entry->lane_hit) >= FT_LANE_EVENTS)
		return;
	key->slot = lane * FT_LANE_EVENTS + entry->lane_hit % FT_LANE_EVENTS;
	__sync_fetch_and_or(&process->lanes_in_use, 1U << lane);
	bpf_map_update_elem(&lanes, key, entry, BPF_ANY);
}

static __always_inline void history_add(struct ft_process *process, const struct ft_probe *probe,
					__u64 size, __u32 probe_id)
{
	struct history_key key = { .pid = probe->header.pid };
	struct history_entry *entry;
	__u64 number;
	__u32 lane;

	if (!history_size)
		return;
	number = __sync_fetch_and_add(&process->events, 1);
	key.slot = number % history_size;
	entry = bpf_map_lookup_elem(&history, &key);
	if (!entry) {
		bpf_map_update_elem(&history, &key, (void *)zeroes, BPF_NOEXIST);
		entry = bpf_map_lookup_elem(&history, &key);
		if (!entry)
			return;
	}
	rescue(process, &key, entry);
	lane = lane_of(process, probe_id) % FT_LANES;
	entry->stamp = 0;
	ORDER_ACCESSES();
	entry->lane = lane;
	entry->lane_hit = ++process->lane_hits[lane];
	entry->size = size;
	if (size > SHORT_RECORD_WORDS * sizeof(__u64)) {
		bpf_probe_read_kernel(entry->record, size, probe);
	} else {
		UNROLLED
		for (int i = 0; i < SHORT_RECORD_WORDS; i++)
			((volatile __u64 *)entry->record)[i] = ((const __u64 *)probe)[i];
	}
	ORDER_ACCESSES();
	*(volatile __u32 *)&entry->stamp = number + 1;
}

static __always_inline __u32 history_length(__u64 events)
{
	return events < history_size ? events : history_size;
}

/* NULL if that event has been overwritten, or is being written. */
static __always_inline struct history_entry *history_entry(__u32 pid, __u64 number)
{
	struct history_key key = { .pid = pid, .slot = number % history_size };
	struct history_entry *entry = bpf_map_lookup_elem(&history, &key);

	return entry && entry->stamp == (__u32)(number + 1) ? entry : NULL;
}

static __always_inline void send_entry(struct scratch *s, const struct history_entry *entry,
				       __u32 stamp)
{
	__u64 size;

	ORDER_ACCESSES();
	size = entry->size;
	if (size > PROBE_RECORD_SIZE)
		return;
	s->record.history.size = size;
	bpf_probe_read_kernel(s->record.history.probe, size, entry->record);
	ORDER_ACCESSES();
	if (*(const volatile __u32 *)&entry->stamp == stamp)
		emit_capture(s, sizeof(struct ft_history) + size);
}

static __always_inline int copy_history_entry(struct scratch *s, __u32 index)
{
	__u64 number = s->cursor + index;
	struct history_entry *entry = history_entry(s->record.history.header.pid, number);

	if (entry)
		send_entry(s, entry, number + 1);
	return 0;
}
SCRATCH_LOOP(copy_history_entry)

/* Sends the history's last events, at most `limit`, to the crash stream under s->header. */
VERIFIED_ONCE int copy_history(struct scratch *s, __u64 events, __u32 limit, __u32 depth)
{
	__u32 length = history_length(events < limit ? events : limit);

	if (!s || !history_size)
		return 0;
	s->record.history.header = s->header;
	s->record.history.header.type = FT_HISTORY;
	s->record.history.depth = depth;
	s->cursor = events - length;
	REPEAT(length, copy_history_entry, s);
	return 0;
}

static __always_inline bool is_slot_in_use(__u32 lanes_in_use, __u32 slot)
{
	return lanes_in_use >> (slot / FT_LANE_EVENTS % FT_LANES) & 1;
}

static __always_inline int copy_lane_entry(struct scratch *s, __u32 slot)
{
	struct history_key key = { .pid = s->record.history.header.pid, .slot = slot };
	struct history_entry *entry =
		is_slot_in_use(s->cursor, slot) ? bpf_map_lookup_elem(&lanes, &key) : NULL;

	if (entry && entry->stamp)
		send_entry(s, entry, entry->stamp);
	return 0;
}
SCRATCH_LOOP(copy_lane_entry)

/* Adds the lanes to what copy_history() has just sent. */
VERIFIED_ONCE int copy_lanes(struct scratch *s, __u32 lanes_in_use)
{
	if (!s || !lanes_in_use)
		return 0;
	s->cursor = lanes_in_use;
	REPEAT(FT_LANES * FT_LANE_EVENTS, copy_lane_entry, s);
	return 0;
}

struct dropping {
	__u32 pid, lanes_in_use;
};

static long drop_history_entry(__u32 slot, struct dropping *dropping)
{
	struct history_key key = { .pid = dropping->pid, .slot = slot };

	bpf_map_delete_elem(&history, &key);
	return 0;
}

static long drop_lane_entry(__u32 slot, struct dropping *dropping)
{
	struct history_key key = { .pid = dropping->pid, .slot = slot };

	if (is_slot_in_use(dropping->lanes_in_use, slot))
		bpf_map_delete_elem(&lanes, &key);
	return 0;
}

static __always_inline void drop_history(__u32 pid, const struct ft_process *process)
{
	struct dropping dropping = { pid, process->lanes_in_use };

	if (!history_size)
		return;
	bpf_loop(history_length(process->events), drop_history_entry, &dropping, 0);
	bpf_loop(dropping.lanes_in_use ? FT_LANES * FT_LANE_EVENTS : 0, drop_lane_entry, &dropping,
		 0);
}
