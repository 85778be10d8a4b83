/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* D's string functions. */
#pragma once

#include "d_routine.bpf.h"

#define NOT_FOUND ((__u64)-1)

/*
 * bpf_probe_read_user_str() takes no page faults, so each page is touched first. Where a program
 * may not sleep, the compiler replaces bpf_copy_from_user() with a read that does not.
 */
ROUTINE2(d_copyinstr, __u64 address, __u64 limit)
{
	__u64 size = masked(limit < CONSTANT(D_STRING_SIZE) ? limit : CONSTANT(D_STRING_SIZE)) + 1;
	const char *from = (void *)FT_UNTAGGED(address);
	__u8 *to = at(w, OUT, 0), byte;

	spend(w, D_COST_OF_COPY(size));
	if (bpf_probe_read_user_str(to, size, from) < 0) {
		bpf_copy_from_user(&byte, 1, from);
		bpf_copy_from_user(&byte, 1, from + size - 1);
		if (bpf_probe_read_user_str(to, size, from) < 0 &&
		    /* Text that has no NUL can end where its memory does. */
		    (size == 1 || bpf_copy_from_user(to, masked(size - 1), from)))
			return fault(w, D_FAULT_ADDRESS, address);
	}
	return give_string(w, OUT, 0, size - 1);
}

ROUTINE1(d_strlen, __u64 text)
{
	return load_first(w, text) ?: give(w, w->length);
}

STEP(compare_bytes)
{
	__u8 a = *at(w, FIRST, index), b = *at(w, SECOND, index);

	w->result = (__s64)a - b;
	return a != b || !a;
}

/* NULL compares as the empty string does. */
ROUTINE2(d_compare, __u64 a, __u64 b)
{
	*at(w, FIRST, 0) = *at(w, SECOND, 0) = '\0';
	if ((a && load_first(w, a)) || (b && load(w, SECOND, b, &w->other_length)))
		return D_FAULT_ADDRESS;
	repeat(w, MAX_STEPS, compare_bytes);
	return D_FAULT_NONE;
}

ROUTINE2(d_strjoin, __u64 a, __u64 b)
{
	if (load(w, OUT, a, &w->length))
		return D_FAULT_ADDRESS;
	if (bpf_probe_read_kernel_str(at(w, OUT, w->length), CONSTANT(D_STRING_SIZE) + 1,
				      (void *)b) < 0)
		return fault(w, D_FAULT_ADDRESS, b);
	return give(w, (__u64)at(w, OUT, 0));
}

static __always_inline __s64 clamp(__s64 value, __s64 low, __s64 high)
{
	return value < low ? low : value > high ? high : value;
}

/* A negative start counts from the end, and a negative count stops that far before the end. */
ROUTINE3(d_substr, __u64 text, __s64 start, __s64 count)
{
	__s64 length, end;

	if (load_first(w, text))
		return D_FAULT_ADDRESS;
	length = w->length;
	start += start < 0 ? length : 0;
	end = (count < 0 ? length : start) + count;
	start = clamp(start, 0, length);
	return give_string(w, FIRST, start, clamp(end, start, length));
}

/* Matches one more byte of the second string at `start`, or moves on by values[0]. */
STEP(search_byte)
{
	if (w->start > w->length - w->other_length)
		return true;
	if (w->at == w->other_length) {
		w->result = w->start;
		return true;
	}
	if (*at(w, FIRST, w->start + w->at) == *at(w, SECOND, w->at)) {
		w->at++;
	} else {
		w->start += w->values[0];
		w->at = 0;
	}
	return false;
}

static __always_inline long search(struct d_work *w, __s64 from, int direction)
{
	__s64 last = (__s64)w->length - w->other_length;

	w->result = NOT_FOUND;
	if (last < 0 || (direction < 0 && from < 0 && w->other_length))
		return D_FAULT_NONE;
	w->start = clamp(from, 0, direction < 0 || !w->other_length ? last : last + 1);
	w->at = 0;
	w->values[0] = direction;
	repeat(w, MAX_STEPS, search_byte);
	return D_FAULT_NONE;
}

static __always_inline long give_found(struct d_work *w)
{
	return w->result == NOT_FOUND ? give(w, 0) : give_string(w, FIRST, w->result, w->length);
}

ROUTINE3(d_index, __u64 text, __u64 part, __s64 from)
{
	return load_both(w, text, part) ?: search(w, from, 1);
}

ROUTINE3(d_rindex, __u64 text, __u64 part, __s64 from)
{
	return load_both(w, text, part) ?: search(w, from, -1);
}

ROUTINE2(d_strstr, __u64 text, __u64 part)
{
	return load_both(w, text, part) ?: search(w, 0, 1) ?: give_found(w);
}

ROUTINE3(d_find_character, __u64 text, __u8 byte, int direction)
{
	if (load_first(w, text))
		return D_FAULT_ADDRESS;
	*at(w, SECOND, 0) = byte;
	w->other_length = byte ? 1 : 0;
	return search(w, direction < 0 || !byte ? w->length : 0, direction) ?: give_found(w);
}

/*
 * Tries the byte at `end` against one more delimiter. Delimiters before a token move `start` too,
 * and one after it ends the loop.
 */
STEP(token_byte)
{
	__u8 byte = *at(w, TOKENS, w->end), delimiter = *at(w, SECOND, w->at++);

	if (!byte || (byte == delimiter && w->start < w->end))
		return true;
	if (byte == delimiter)
		w->start++;
	if (byte == delimiter || !delimiter) {
		w->end++;
		w->at = 0;
	}
	return false;
}

ROUTINE2(d_strtok, __u64 text, __u64 delimiters)
{
	if (!text && !w->token_at)
		return fault(w, D_FAULT_ADDRESS, 0);
	if ((text && load(w, TOKENS, text, &w->length)) ||
	    load(w, SECOND, delimiters, &w->other_length))
		return D_FAULT_ADDRESS;
	w->start = w->end = text ? 0 : w->token_at - 1;
	w->at = 0;
	repeat(w, MAX_STEPS, token_byte);
	w->token_at = w->end + 1;
	if (w->start == w->end)
		return give(w, 0);
	bpf_probe_read_kernel_str(at(w, OUT, 0), CONSTANT(D_STRING_SIZE) + 1,
				  at(w, TOKENS, w->start));
	return give_string(w, OUT, 0, w->end - w->start);
}

/* values[0] is 'a' to change lower case to upper, and 'A' for the reverse. */
STEP(change_case)
{
	__u8 *byte = at(w, FIRST, index);

	if ((__u8)(*byte - w->values[0]) <= 'z' - 'a')
		*byte ^= 'a' ^ 'A';
	return false;
}

ROUTINE2(d_change_case, __u64 text, __u8 first)
{
	if (load_first(w, text))
		return D_FAULT_ADDRESS;
	w->values[0] = first;
	repeat(w, w->length, change_case);
	return give_string(w, FIRST, 0, w->length);
}
