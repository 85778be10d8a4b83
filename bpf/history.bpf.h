/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Each process's last probe events. They stay in the kernel, apart from the probe stream, so that
 * a stream that overflows does not cost a crash its timeline.
 */
#pragma once

#include "state.bpf.h"

#define PROBE_RECORD_SIZE (sizeof(struct ft_probe) + FT_PROBE_DATA_SIZE)

/* Copying this much costs less than calling a helper. */
#define SHORT_RECORD_WORDS 12

struct history_key {
	__u32 pid;
	__u32 slot;
};

struct history_entry {
	__u32 stamp; /* 1 + the event's number, or 0 while it is being written */
	__u32 size;
	__u8 record[PROBE_RECORD_SIZE];
};

TABLE(history, struct history_key, struct history_entry, 1 << 16);

static __always_inline void history_add(struct ft_process *process, const struct ft_probe *probe,
					__u64 size)
{
	struct history_key key = { .pid = probe->header.pid };
	struct history_entry *entry;
	__u64 number;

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
	entry->stamp = 0;
	entry->size = size;
	if (size > SHORT_RECORD_WORDS * sizeof(__u64)) {
		bpf_probe_read_kernel(entry->record, size, probe);
	} else {
		UNROLLED
		for (int i = 0; i < SHORT_RECORD_WORDS; i++)
			((volatile __u64 *)entry->record)[i] = ((const __u64 *)probe)[i];
	}
	asm volatile("" : : : "memory");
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

static __always_inline int copy_history_entry(struct scratch *s, __u32 index)
{
	struct history_entry *entry;
	__u64 number, size;

	number = s->cursor + index;
	entry = history_entry(s->record.history.header.pid, number);
	if (!entry)
		return 0;
	size = entry->size;
	if (size > PROBE_RECORD_SIZE)
		return 0;
	s->record.history.size = size;
	bpf_probe_read_kernel(s->record.history.probe, size, entry->record);
	if (*(volatile __u32 *)&entry->stamp == (__u32)(number + 1))
		emit_capture(s, sizeof(struct ft_history) + size);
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

static long drop_history_entry(__u32 slot, __u32 *pid)
{
	struct history_key key = { .pid = *pid, .slot = slot };

	bpf_map_delete_elem(&history, &key);
	return 0;
}

static __always_inline void drop_history(__u32 pid, const struct ft_process *process)
{
	if (history_size)
		bpf_loop(history_length(process->events), drop_history_entry, &pid, 0);
}
