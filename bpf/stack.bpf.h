/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Copies a user stack a page at a time, for a crash, a sample and D's ustack() alike. A large frame
 * leaves untouched pages behind it, so one that is not resident does not end the copy.
 * D's routines include this, so it may use no kernel type. They have their own read_user(), and the
 * other programs have that of user_memory.bpf.h.
 */
#pragma once

#include "records.h"

static __always_inline bool read_user(void *to, __u64 size, __u64 address);

/*
 * How much lies between start and the stack's end; huge if neither end is above it. The main
 * thread's stack ends at main_end, and another's at its control block, in the same mapping.
 */
static __always_inline __u64 stack_extent(__u64 start, __u64 thread_pointer, __u64 main_end)
{
	return main_end - start < thread_pointer - start ? main_end - start
							 : thread_pointer - start;
}

/*
 * Copies from *cursor to the end of its page, or to `end`, and moves *cursor there. `piece` needs
 * room for FT_LARGEST_PIECE. Returns the piece's whole size, or 0 if the page could not be read.
 */
static __always_inline __u64 copy_piece(struct ft_piece *piece, __u64 *cursor, __u64 end)
{
	__u64 start = *cursor, stop = (start | (FT_CHUNK_SIZE - 1)) + 1;
	__u64 size = (stop < end ? stop : end) - start;

	*cursor = start + size;
	barrier_var(size);
	if (size > FT_CHUNK_SIZE || !read_user(piece + 1, size, start))
		return 0;
	piece->address = start;
	piece->size = size;
	return sizeof(*piece) + ((size + 7) & ~7ULL);
}
