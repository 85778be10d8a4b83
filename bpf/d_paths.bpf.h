/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* D's functions on the text of paths. */
#pragma once

#include "d_routine.bpf.h"

/* Takes bytes off the end of FIRST for as long as they are slashes, if values[0], or are not. */
STEP(trim_byte)
{
	if (!w->length || (*at(w, FIRST, w->length - 1) == '/') != w->values[0])
		return true;
	w->length--;
	return false;
}

static __always_inline __u32 trim(struct d_work *w, bool slashes)
{
	w->values[0] = slashes;
	repeat(w, MAX_STEPS, trim_byte);
	return w->length;
}

/* For a path of which nothing is left: "/" if it began with one, or else ".". */
static __always_inline long give_root_or_dot(struct d_work *w)
{
	*at(w, OUT, 0) = *at(w, FIRST, 0) == '/' ? '/' : '.';
	return give_string(w, OUT, 0, 1);
}

ROUTINE1(d_basename, __u64 path)
{
	if (load_first(w, path))
		return D_FAULT_ADDRESS;
	w->end = trim(w, true);
	if (!w->end)
		return give_root_or_dot(w);
	trim(w, false);
	return give_string(w, FIRST, w->length, w->end);
}

ROUTINE1(d_dirname, __u64 path)
{
	if (load_first(w, path))
		return D_FAULT_ADDRESS;
	trim(w, true);
	trim(w, false);
	return trim(w, true) ? give_string(w, FIRST, 0, w->length) : give_root_or_dot(w);
}

/* Takes the last component off OUT, but leaves its first values[0] bytes. */
STEP(drop_byte)
{
	return w->end <= w->values[0] || *at(w, OUT, --w->end) == '/';
}

/*
 * Copies a byte of FIRST to OUT, where each component has a slash before it and `start` is where
 * the current one begins. A component is looked at when it ends.
 */
STEP(clean_byte)
{
	__u8 byte = *at(w, FIRST, index);
	__u32 size = w->end - w->start - 1;
	bool dots = *at(w, OUT, w->start + 1) == '.' && *at(w, OUT, w->end - 1) == '.';

	if (byte && byte != '/') {
		put(w, byte);
		return false;
	}
	if (!size || (dots && size == 1)) {
		w->end = w->start;
	} else if (dots && size == 2 && w->start == w->values[0] && *at(w, FIRST, 0) != '/') {
		w->values[0] = w->end; /* a relative path keeps the ".." that it begins with */
	} else if (dots && size == 2) {
		w->end = w->start;
		repeat(w, MAX_STEPS, drop_byte);
	}
	w->start = w->end;
	put(w, '/');
	return !byte;
}

ROUTINE1(d_cleanpath, __u64 path)
{
	if (load_first(w, path))
		return D_FAULT_ADDRESS;
	if (!w->length)
		return give_string(w, FIRST, 0, 0);
	w->values[0] = w->start = w->end = 0;
	put(w, '/');
	repeat(w, MAX_STEPS, clean_byte);
	return w->start ? give_string(w, OUT, *at(w, FIRST, 0) != '/', w->start)
			: give_root_or_dot(w);
}
