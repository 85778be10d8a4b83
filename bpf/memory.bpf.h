/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Copies a dying thread's memory to the crash stream: its stacks, and small blocks around the
 * addresses that it was working with. Only resident pages can be read. The process's arguments and
 * environment are never copied, nor is memory that is marked MADV_DONTDUMP, but for a stack: that
 * goes in records of its own, which serve only to unwind it.
 */
#pragma once

#include "stack.bpf.h"
#include "state.bpf.h"
#include "user_memory.bpf.h"

#define BLOCK_SIZE 1024ULL
#define LOWEST_POINTER 0x10000
#define MAX_STACK_SCAN_PAGES 2560
#define MAX_LIBRARY_DATA_PAGES 32
#define STORM_CAPTURES 32
#define CAUGHT_UP_BYTES (256 << 10)
#define MAX_UNWRITABLE 8 /* guards below a stack, or segments between code and data */

/* How a C++ exception's unwind header begins, less its last byte: "GNUCC++" and "CLNGC++". */
#define GNU_EXCEPTION 0x474e5543432b2bULL
#define CLANG_EXCEPTION 0x434c4e47432b2bULL
#define EXCEPTION_HEADER_SIZE 80
#define EXCEPTION_OBJECT_OFFSET 112
#define EXCEPTION_WORDS 24

/* Deaths and fatal calls since user space last kept up with the crash ring. */
__u32 unread_captures;

static __always_inline void count_capture(void)
{
	if (bpf_ringbuf_query(&crash_ring, BPF_RB_AVAIL_DATA) < CAUGHT_UP_BYTES)
		unread_captures = 0;
	__sync_fetch_and_add(&unread_captures, 1);
}

/* In a storm, a capture keeps only what its cause and signature need, so that all of them fit. */
static __always_inline bool in_storm(void)
{
	return unread_captures > STORM_CAPTURES;
}

static __always_inline void begin_memory(struct scratch *s, struct mm_struct *mm)
{
	s->secret_start = KERNEL_READ(mm, arg_start);
	s->secret_end = KERNEL_READ(mm, env_end);
	s->stack_low = s->stack_high = 0;
	s->reach = in_storm() ? 96 : 448;
	bpf_probe_read_kernel(s->seen, sizeof(s->seen), (void *)zeroes);
}

/* Copies from address to the end of its page, or to `end`. Returns 1 if the page was there. */
static __always_inline int copy_memory(struct scratch *s, __u64 address, __u64 end, __u32 type)
{
	struct ft_memory *record = &s->record.memory;
	__u64 size;

	if (address < s->secret_end && end > s->secret_start)
		end = s->secret_start;
	size = address < end ? copy_piece(&record->piece, &address, end) : 0;
	if (!size)
		return 0;
	record->header = s->header;
	record->header.type = type;
	emit_capture(s, sizeof(record->header) + size);
	return 1;
}

/* A stack ends with its mapping, unless madvise() or mlock() has split that. */
static __always_inline bool still_in_stack(struct scratch *s)
{
	__u64 before = s->stack_flags;

	if (s->cursor <= s->stack_mapping_last)
		return true;
	s->stack_flags = flags_at(&s->vmas, s->cursor);
	s->stack_mapping_last = s->vmas.range_last;
	return (s->stack_flags & FT_MAP_WRITE) &&
	       ((s->stack_flags ^ before) & (VM_DONTDUMP | VM_LOCKED));
}

static __always_inline int copy_stack_page(struct scratch *s, __u32 index)
{
	if (s->cursor >= s->cursor_end || !s->budget || !still_in_stack(s))
		return 1;
	s->budget -= copy_memory(s, s->cursor, s->cursor_end,
				 s->stack_flags & VM_DONTDUMP ? FT_DONTDUMP_STACK : FT_MEMORY);
	s->cursor = (s->cursor | (FT_CHUNK_SIZE - 1)) + 1;
	return 0;
}
SCRATCH_LOOP(copy_stack_page)

/* Finds the first writable mapping, looking past a few that are not. */
static __always_inline int writable_step(struct scratch *s, __u32 index)
{
	struct vm_area_struct *vma;

	find_mapping(&s->vmas, s->cursor);
	vma = (struct vm_area_struct *)s->vmas.range_vma;
	if (!vma || (KERNEL_READ(vma, vm_flags) & FT_MAP_WRITE))
		return 1;
	s->cursor = s->vmas.range_last + 1;
	s->vmas.range_vma = 0;
	return 0;
}
SCRATCH_LOOP(writable_step)

static __always_inline struct vm_area_struct *writable_vma_from(struct scratch *s, __u64 address)
{
	s->cursor = address;
	REPEAT(MAX_UNWRITABLE, writable_step, s);
	return (struct vm_area_struct *)s->vmas.range_vma;
}

/* Copies up to `pages` resident pages of the stack above sp, which may lie in its guard. */
VERIFIED_ONCE int copy_stack(struct scratch *s, __u64 sp, __u32 pages)
{
	__u64 address, size, main_end, start = sp - FT_RED_ZONE;
	struct vm_area_struct *vma;

	if (!s || (sp >= s->stack_low && sp < s->stack_high))
		return 0;
	vma = writable_vma_from(s, sp);
	if (!vma)
		return 0;
	address = KERNEL_READ(vma, vm_start);
	s->stack_low = s->cursor = start > address ? start : address;
	s->stack_mapping_last = s->vmas.range_last;
	s->stack_flags = KERNEL_READ(vma, vm_flags);
	/* Between these two are the auxiliary vector and up to 8 KiB of padding, but no frames. */
	main_end = in_storm() ? KERNEL_READ(current_task(), mm, start_stack) : s->secret_start;
	size = stack_extent(s->cursor, s->regs.slot[FT_TLS], main_end);
	s->cursor_end = size < FT_USER_END ? s->cursor + size : FT_USER_END;
	s->budget = pages;
	s->lost_records += !pages;
	REPEAT(MAX_STACK_SCAN_PAGES, copy_stack_page, s);
	s->stack_high = s->cursor < s->cursor_end ? s->cursor : s->cursor_end;
	return 0;
}

VERIFIED_ONCE int copy_block(struct scratch *s, __u64 address)
{
	__u64 number = address / BLOCK_SIZE;
	__u32 *seen;

	if (!s || !s->budget || address < LOWEST_POINTER || address >= FT_USER_END ||
	    (address >= s->stack_low && address < s->stack_high))
		return 0;
	seen = &s->seen[(number * 0x9e3779b97f4a7c15ULL >> 40) & (SEEN_BLOCKS - 1)];
	if (*seen == (__u32)number)
		return 0;
	*seen = number;
	address = number * BLOCK_SIZE;
	if (may_dump(&s->vmas, address))
		s->budget -= copy_memory(s, address, address + BLOCK_SIZE, FT_MEMORY);
	return 0;
}

/* 0 if it cannot be read. */
VERIFIED_ONCE __u64 user_word(__u64 address)
{
	__u64 word;

	return read_user(&word, sizeof(word), FT_UNTAGGED(address)) ? word : 0;
}

/* With no branch, since the verifier would follow both ways in each of many inlined copies. */
static __always_inline void copy_around(struct scratch *s, __u64 address)
{
	copy_block(s, address - 64);
	copy_block(s, address + s->reach);
}

static __always_inline bool is_exception(__u64 address)
{
	__u64 class = user_word(address) >> 8;

	return class == GNU_EXCEPTION || class == CLANG_EXCEPTION;
}

/* Copies what a value points to. An exception's type and text are one step further away. */
VERIFIED_ONCE int follow_pointer(struct scratch *s, __u64 value)
{
	value = FT_UNTAGGED(value);
	if (!s || value < LOWEST_POINTER || value >= FT_USER_END ||
	    (value >= s->stack_low && value < s->stack_high))
		return 0;
	copy_around(s, value);
	if (value & 15 || !s->budget)
		return 0;
	if (is_exception(value))
		value -= EXCEPTION_HEADER_SIZE;
	else if (!is_exception(value + EXCEPTION_HEADER_SIZE))
		return 0;
	copy_around(s, value);
	/* One that was thrown again from an exception_ptr begins with the first one's address. */
	if (user_word(value + EXCEPTION_HEADER_SIZE) & 1) {
		value = user_word(value) - EXCEPTION_OBJECT_OFFSET;
		copy_around(s, value);
	}
	UNROLLED
	for (int i = 0; i < EXCEPTION_WORDS; i++)
		copy_around(s, user_word(value + i * sizeof(__u64)));
	return 0;
}

static __always_inline int follow_word(struct scratch *s, __u32 index)
{
	if (!s->budget)
		return 1;
	follow_pointer(s, user_word(s->cursor + index * sizeof(__u64)));
	return 0;
}
SCRATCH_LOOP(follow_word)

/* The object that held a bad pointer is often known only by a cursor into a list of them. */
static __always_inline int follow_register(struct scratch *s, __u32 index)
{
	__u64 value = s->words[index & (FT_CHUNK_SIZE / 8 - 1)];

	follow_pointer(s, value);
	if (!in_storm() && value >= LOWEST_POINTER) {
		follow_pointer(s, user_word(value));
		follow_pointer(s, user_word(value - sizeof(__u64)));
	}
	return 0;
}
SCRATCH_LOOP(follow_register)

static __always_inline void follow_registers(struct scratch *s, struct ft_regs *regs)
{
	bpf_probe_read_kernel(s->words, sizeof(*regs), regs);
	s->budget = 6 * FT_SLOTS;
	REPEAT(FT_SLOTS, follow_register, s);
}

/* Follows `count` words of user memory, copying at most `blocks` blocks. */
static __always_inline void follow_words(struct scratch *s, __u64 address, __u32 count,
					 __u32 blocks)
{
	s->cursor = address & ~7ULL;
	s->budget = blocks;
	REPEAT(count, follow_word, s);
}

static __always_inline int follow_page_pointer(struct scratch *s, __u32 index)
{
	__u64 value = s->words[index & (FT_CHUNK_SIZE / 8 - 1)];

	if (value && !(value & (FT_CHUNK_SIZE - 1)))
		copy_block(s, value);
	return 0;
}
SCRATCH_LOOP(follow_page_pointer)

static __always_inline int scan_library_page(struct scratch *s, __u32 index)
{
	if (s->cursor >= s->cursor_end)
		return 1;
	if (read_user(s->words, sizeof(s->words), s->cursor))
		REPEAT(FT_CHUNK_SIZE / 8, follow_page_pointer, s);
	s->cursor += FT_CHUNK_SIZE;
	return 0;
}
SCRATCH_LOOP(scan_library_page)

/*
 * glibc keeps its last words, such as a failed assertion, at the start of a mapping that
 * __abort_msg points to. We cannot look up that symbol here, so follow every pointer to the start
 * of a page in the data of the module that called abort().
 */
static __always_inline void copy_abort_message(struct scratch *s, __u64 pc)
{
	struct vm_area_struct *vma;
	__u64 end;

	vma = writable_vma_from(s, pc);
	if (!vma)
		return;
	end = KERNEL_READ(vma, vm_end);
	s->cursor = KERNEL_READ(vma, vm_start);
	vma = vma_from(&s->vmas, end); /* the rest of .bss */
	s->cursor_end = KERNEL_READ(vma, vm_start) == end ? KERNEL_READ(vma, vm_end) : end;
	s->budget = 32;
	REPEAT(MAX_LIBRARY_DATA_PAGES, scan_library_page, s);
}
