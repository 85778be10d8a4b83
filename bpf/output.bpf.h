/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The end of what each watched process has written to its standard error. It stays in the kernel
 * unless the process crashes, or begins to report a fatal error. Such a report can be far longer
 * than what is kept, and says most at its start, so that is passed on as it is written.
 */
#pragma once

#include "scope.bpf.h"

#define PASSED_ON (16 << 10)
#define RUN_PAUSE_NS 1000000000
#define STOPPING_SIGNALS (FT_BIT(4) | FT_BIT(5) | FT_BIT(6)) /* ILL, TRAP and ABRT */
#define MAX_PIECES ((PASSED_ON + FT_LAST_OUTPUT) / FT_TEXT_PIECE + 4)

struct output {
	__u64 size;	     /* of all that was ever written */
	__u64 pass_on_until; /* an offset in that */
	__u64 size_at_signal;
	__u64 run_offset, run_time;
	__u32 run_tid;
	/* A ring. The verifier cannot see that no piece crosses its end. */
	char bytes[FT_LAST_OUTPUT + FT_TEXT_PIECE];
};

_Static_assert(sizeof(struct output) <= sizeof(zeroes), "a new one is copied from zeroes");

TABLE(outputs, __u32, struct output, FT_MAX_PROCESSES);

static __always_inline struct output *find_output(__u32 pid)
{
	return bpf_map_lookup_elem(&outputs, &pid);
}

/* Adds one if need be. */
static __always_inline struct output *output_of(__u32 pid, struct ft_process *process)
{
	if (!process->has_output && !bpf_map_update_elem(&outputs, &pid, (void *)zeroes, BPF_ANY))
		process->has_output = 1;
	return find_output(pid);
}

static __always_inline void drop_output(__u32 pid, struct ft_process *process)
{
	if (process->has_output)
		bpf_map_delete_elem(&outputs, &pid);
}

struct text_copy {
	struct scratch *s;
	struct output *output;
	__u64 address, offset, end; /* the next byte's address and offset, and the last offset */
	__u32 type;
};

static __always_inline __u64 next_piece_size(const struct text_copy *copy)
{
	__u64 size = FT_TEXT_PIECE - copy->offset % FT_TEXT_PIECE, left = copy->end - copy->offset;

	return left < size ? left : size;
}

/* Sends s->record.text, which has its bytes, under s->header. */
static __always_inline void emit_text(struct scratch *s, __u32 type, __u64 offset, __u64 size)
{
	struct ft_text *record = &s->record.text;

	record->header = s->header;
	record->header.type = type;
	record->offset = offset;
	record->size = size;
	emit_capture(s, __builtin_offsetof(struct ft_text, bytes) + size);
}

static __always_inline void emit_kept_piece(struct text_copy *copy, __u64 size)
{
	struct ft_text *record = &copy->s->record.text;

	record->run_offset = copy->output->run_offset;
	record->run_time = copy->output->run_time;
	record->run_tid = copy->output->run_tid;
	bpf_probe_read_kernel(record->bytes, size,
			      copy->output->bytes + copy->offset % FT_LAST_OUTPUT);
	emit_text(copy->s, copy->type, copy->offset, size);
}

static long send_piece(__u32 index, struct text_copy *copy)
{
	__u64 size = next_piece_size(copy);

	if (!IS_WITHIN(size, 1, FT_TEXT_PIECE))
		return 1;
	emit_kept_piece(copy, size);
	copy->offset += size;
	return 0;
}

/* Sends what is kept to the crash stream, under s->header. */
VERIFIED_ONCE int send_output(struct scratch *s, __u32 type)
{
	struct text_copy copy = { s, s ? find_output(s->header.pid) : NULL, .type = type };

	if (!copy.output)
		return 0;
	copy.end = copy.output->size;
	copy.offset = copy.end > FT_LAST_OUTPUT ? copy.end - FT_LAST_OUTPUT : 0;
	bpf_loop(MAX_PIECES, send_piece, &copy, 0);
	return 0;
}

/* A program that stops itself says why first, and its handler may then print far more than is kept.
 */
static __always_inline void send_output_at_signal(struct ft_process *process, int signal)
{
	struct scratch *s = scratch_of(SCRATCH_SIGNAL_TAKEN);
	struct output *output;

	if (!s || !process->has_output || !ft_signal_in(signal, STOPPING_SIGNALS))
		return;
	fill_header(&s->header, FT_SIGNAL_TEXT, current_task(), process);
	output = find_output(s->header.pid);
	if (output && output->size != output->size_at_signal && crash_ring_eighths() < 4) {
		output->size_at_signal = output->size;
		send_output(s, FT_SIGNAL_TEXT);
	}
}

static long keep_piece(__u32 index, struct text_copy *copy)
{
	bool passes_on = copy->offset < copy->output->pass_on_until;
	__u64 size, skipped;

	/* The middle of a long write would only be overwritten. */
	if (!passes_on && copy->end - copy->offset > FT_LAST_OUTPUT) {
		skipped = copy->end - copy->offset - FT_LAST_OUTPUT;
		copy->offset += skipped;
		copy->address += skipped;
	}
	size = next_piece_size(copy);
	if (!IS_WITHIN(size, 1, FT_TEXT_PIECE))
		return 1;
	/* Reading address 0 fails, and leaves zeroes. */
	bpf_probe_read_user(copy->output->bytes + copy->offset % FT_LAST_OUTPUT, size,
			    may_dump(&copy->s->vmas, copy->address) &&
					    may_dump(&copy->s->vmas, copy->address + size - 1)
				    ? (void *)copy->address
				    : NULL);
	if (passes_on && crash_ring_eighths() < 4)
		emit_kept_piece(copy, size);
	copy->offset += size;
	copy->address += size;
	return 0;
}

/* Adds bytes that the thread of s->header has written. */
VERIFIED_ONCE int keep_output(struct scratch *s, __u64 address, __u64 size)
{
	struct output *output = s ? find_output(s->header.pid) : NULL;
	struct text_copy copy = { s, output, address, .type = FT_TEXT };

	if (!output || !size)
		return 0;
	copy.offset = __sync_fetch_and_add(&output->size, size);
	copy.end = copy.offset + size;
	if (output->run_tid != s->header.tid || s->header.time - output->run_time > RUN_PAUSE_NS)
		output->run_offset = copy.offset;
	output->run_tid = s->header.tid;
	output->run_time = s->header.time;
	bpf_loop(MAX_PIECES, keep_piece, &copy, 0);
	return 0;
}
