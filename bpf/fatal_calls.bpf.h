/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A panic or an uncaught exception has unwound its stack long before its process exits. So we copy
 * the thread when its runtime begins to report it, at a fatal call: a hooked function, or a write
 * that begins with a marker. The process may yet go on, so user space keeps only the last copy, and
 * uses it only if a failing exit follows.
 */
#pragma once

#include "capture.bpf.h"
#include "syscalls.bpf.h"

#define STDOUT 1
#define STDERR 2
#define MAX_VECTORS 64
#define CALL_STACK_PAGES 32
#define CALL_STACK_WORDS 256
#define SEARCHED_BYTES 256 /* a power of two */
#define SEARCHED_AT_ONCE 8

const volatile __u32 records_output = 0;
const volatile struct ft_marker markers[FT_MAX_MARKERS];

enum {
	CALL_AT_MARKER = 1,
	CALL_ELSE = 2
}; /* the bits of a process's fatal_calls */

struct user_text {
	__u64 address, size;
};

/* s->regs are the thread's. */
static __always_inline void copy_fatal_call(struct scratch *s, __u32 walker, __u64 argument,
					    bool follows)
{
	struct walk *w = bpf_map_lookup_elem(&walks, &(__u32){ walker });
	__u32 tid = s->header.tid;

	count_capture();
	s->header.tid = 0;
	begin_memory(s, KERNEL_READ(current_task(), mm));
	copy_stack(s, s->regs.slot[FT_SP], in_storm() ? CROWDED_STACK_PAGES : CALL_STACK_PAGES);
	if (follows)
		follow_words(s, s->regs.slot[FT_SP], CALL_STACK_WORDS, 64);
	s->record.call_end.script_mark = 0;
	if (w && walk_begin(w, WALKED_BLOCKS)) {
		w->header = s->header;
		w->header.type = FT_MEMORY;
		w->argument = argument;
		walk_from(w, &s->regs);
		s->record.call_end.script_mark = w->mark;
	}
	s->record.call_end.header = s->header;
	s->record.call_end.header.type = FT_FATAL_CALL_END;
	emit_essential(s, sizeof(struct ft_fatal_call_end));
	s->header.tid = tid;
}

static __always_inline void announce_fatal_call(struct scratch *s, struct ft_process *process,
						bool wants_stack, __u32 walker, __u64 argument,
						bool follows)
{
	struct ft_fatal_call *record = &s->record.call;
	struct output *output = output_of(s->header.pid, process);
	bool has_room = crash_ring_eighths() < 4;

	process->fatal_calls |=
		wants_stack && walker == WALKER_OF_WRITES ? CALL_AT_MARKER : CALL_ELSE;
	if (output && output->size >= output->pass_on_until && has_room)
		send_output(s, FT_TEXT);
	if (output)
		output->pass_on_until = output->size + PASSED_ON;
	record->header = s->header;
	record->header.type = FT_FATAL_CALL;
	bpf_probe_read_kernel(&record->regs, sizeof(s->regs), &s->regs);
	record->argument = argument;
	record->has_stack = wants_stack && has_room;
	record->stack_lost = wants_stack && !has_room;
	if (wants_stack || has_room)
		emit_capture(s, sizeof(*record));
	if (wants_stack && has_room)
		copy_fatal_call(s, walker, argument, follows);
}

static __always_inline void begin_call(struct scratch *s, struct ft_process *process)
{
	fill_header(&s->header, FT_TEXT, current_task(), process);
	forget_leaf(&s->vmas);
}

static __always_inline void run_hook(struct scratch *s, struct ft_process *process,
				     struct pt_regs *regs)
{
	__u64 cookie = bpf_get_attach_cookie(regs), argument;
	struct user_text text;

	if ((cookie & FT_HOOK_YIELDS) && (process->fatal_calls & CALL_AT_MARKER))
		return;
	begin_call(s, process);
	copy_regs(&s->regs, regs, typed_task());
	argument = function_argument(&s->regs, cookie & 0xff);
	announce_fatal_call(s, process, true, WALKER_OF_HOOKS, argument, cookie & FT_HOOK_FOLLOWS);
	if ((cookie & FT_HOOK_PRINTS) && !records_output &&
	    !bpf_probe_read_user(&text, sizeof(text), (void *)argument))
		keep_output(s, text.address, text.size);
}

SEC("deferred")
int on_fatal_hook(struct pt_regs *regs)
{
	struct ft_process *process = current_process();
	struct scratch *s = scratch_of(SCRATCH_HOOK);

	if (!process || !s)
		return 0;
	/* Unlike a tracepoint's, this program can be preempted by another run of itself. */
	if (__sync_lock_test_and_set(&s->busy, 1)) {
		count_lost(FT_STREAM_CRASHES);
		return 0;
	}
	run_hook(s, process, regs);
	s->busy = 0;
	return 0;
}

/* The marker's flags, or -1. */
VERIFIED_ONCE int find_marker(__u64 address, __u64 size)
{
	__u64 bytes = 0;

	size = size < sizeof(bytes) ? size : sizeof(bytes);
	KEEP(size);
	if (size > sizeof(bytes) || bpf_probe_read_user(&bytes, size, (void *)address) || !bytes)
		return -1;
	UNROLLED
	for (int i = FT_LINE_MARKER + 1; i < FT_MAX_MARKERS; i++)
		if (markers[i].bytes == bytes)
			return (int)markers[i].flags;
	return -1;
}

struct line_search {
	const char *text;
	__u32 wanted, found;
};

static long search_line(__u32 index, struct line_search *search)
{
	const char *at = search->text + (index * SEARCHED_AT_ONCE & (SEARCHED_BYTES - 1));

	UNROLLED
	for (int i = 0; i < SEARCHED_AT_ONCE; i++)
		if (*(__u32 *)(at + i) == search->wanted)
			return search->found = 1;
	return 0;
}

/* The same, for the marker with FT_MARKER_IN_LINE. */
VERIFIED_ONCE int find_marker_in_line(struct scratch *s, __u64 address, __u64 size)
{
	struct line_search search = { .wanted = markers[FT_LINE_MARKER].bytes };
	char *text = s ? s->record.text.bytes : NULL;

	size = size < SEARCHED_BYTES ? size : SEARCHED_BYTES;
	KEEP(size);
	if (!text || size > SEARCHED_BYTES || bpf_probe_read_user(text, size, (void *)address) ||
	    *text == '\t')
		return -1;
	*(__u64 *)(text + size) = 0;
	search.text = text;
	bpf_loop(size / SEARCHED_AT_ONCE + 1, search_line, &search, 0);
	return search.found ? (int)markers[FT_LINE_MARKER].flags : -1;
}

struct vectors {
	struct scratch *s;
	__u64 address, bytes_left;
};

static long keep_vector(__u32 index, struct vectors *v)
{
	struct user_text text;

	if (!v->bytes_left ||
	    bpf_probe_read_user(&text, sizeof(text), (void *)v->address + index * sizeof(text)))
		return 1;
	text.size = text.size < v->bytes_left ? text.size : v->bytes_left;
	v->bytes_left -= text.size;
	keep_output(v->s, text.address, text.size);
	return 0;
}

static __always_inline void send_standard_output(struct scratch *s, __u64 address, __u64 size)
{
	size = size < FT_TEXT_PIECE ? size : FT_TEXT_PIECE;
	KEEP(size);
	if (size <= FT_TEXT_PIECE && may_dump(&s->vmas, address) &&
	    may_dump(&s->vmas, address + size - 1) &&
	    !bpf_probe_read_user(s->record.text.bytes, size, (void *)address))
		emit_text(s, FT_TEXT, FT_NOT_STDERR, size);
}

/* By the file, since a shell's >&2 writes to descriptor 1. Every watched write comes here. */
static __always_inline bool is_standard_error(struct task_struct *task, int fd)
{
	struct file **files, *written, *standard_error;
	struct fdtable *table;

	if (fd == STDERR)
		return true;
	table = task->files->fdt;
	if ((__u32)fd >= table->max_fds)
		return false;
	/* Only the helper takes this pointer whatever type a verifier gives it. */
	files = table->fd;
	bpf_probe_read_kernel(&written, sizeof(void *), files + (__u32)fd);
	bpf_probe_read_kernel(&standard_error, sizeof(void *), files + STDERR);
	return written == standard_error;
}

/* After the call, its pages are in memory, and the result says how much of it was written. */
SEC("deferred/sys_exit")
int on_write(__u64 *args)
{
	struct task_struct *task = typed_task();
	__s64 written = (__s64)args[1];
	struct ft_process *process;
	struct write_call call;
	struct vectors vectors;
	struct scratch *s;
	bool to_stderr;
	int marker;

	if (written <= 0 || !read_write_call(task, &call))
		return 0;
	process = current_process();
	s = process ? scratch_of(SCRATCH_WRITE) : NULL;
	if (!s)
		return 0;
	to_stderr = is_standard_error(task, call.fd);
	if (!to_stderr && call.fd != STDOUT)
		return 0;
	marker = call.has_vectors ? -1 : find_marker(call.address, written);
	if (marker < 0 && to_stderr && !call.has_vectors)
		marker = find_marker_in_line(s, call.address, written);
	if (marker >= 0 && (marker & FT_MARKER_MAIN_THREAD) && task->pid != task->tgid)
		marker = -1;
	if (!to_stderr && (marker < 0 || !(marker & FT_MARKER_STDOUT)))
		return 0;
	begin_call(s, process);
	if (marker >= 0) {
		copy_regs(&s->regs, user_regs(task), task);
		announce_fatal_call(s, process, marker & FT_MARKER_STACK, WALKER_OF_WRITES, 0,
				    false);
	}
	if (!to_stderr) {
		send_standard_output(s, call.address, written);
		return 0;
	}
	vectors = (struct vectors){ s, call.address, written };
	if (!output_of(s->header.pid, process))
		count_lost(FT_STREAM_CRASHES);
	else if (call.has_vectors)
		bpf_loop(MAX_VECTORS, keep_vector, &vectors, 0);
	else
		keep_output(s, call.address, written);
	return 0;
}
