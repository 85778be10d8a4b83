/*
 * The byte cursor, through which untrusted bytes are read. Reading past the end yields zeroes and
 * sets `failed` for good, so a parser may check once, when it is done.
 */
#pragma once

#include <string.h>

#include "base/base.h"

struct cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .at = bytes, .left = size };
}

/* The next size bytes, or NULL. */
static inline const void *cursor_take(struct cursor *cursor, size_t size)
{
	const void *bytes = cursor->at;

	if (cursor->failed || size > cursor->left) {
		cursor->failed = true;
		return NULL;
	}
	/* An empty cursor may be at NULL, to which C lets nothing be added. */
	if (size)
		cursor->at += size;
	cursor->left -= size;
	return bytes;
}

/* A little-endian number of up to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
	const void *bytes = cursor_take(cursor, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, MIN(size, sizeof(value)));
	return value;
}

/* A string that ends in a NUL, or "". */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = cursor->at ? strnlen((const char *)cursor->at, cursor->left) : 0;

	return cursor_take(cursor, length + 1) ?: "";
}
