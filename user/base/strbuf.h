/* The string buffer. It is empty when zeroed, and may hold any bytes. */
#pragma once

#include <string.h>

#include "base/base.h"

struct strbuf {
	char *data;
	size_t size, capacity;
};

#define AUTO_STRBUF CLEANUP(strbuf_deinit) struct strbuf

void strbuf_deinit(struct strbuf *buffer);
void strbuf_grow(struct strbuf *buffer, size_t more);

/* Makes room for more bytes and a NUL, and returns where they go. */
static inline char *strbuf_reserve(struct strbuf *buffer, size_t more)
{
	if (buffer->size + more >= buffer->capacity)
		strbuf_grow(buffer, more);
	return buffer->data + buffer->size;
}

static inline void strbuf_put(struct strbuf *buffer, const void *bytes, size_t size)
{
	if (size)
		memcpy(strbuf_reserve(buffer, size), bytes, size);
	buffer->size += size;
}

static inline void strbuf_putc(struct strbuf *buffer, char byte)
{
	strbuf_put(buffer, &byte, 1);
}

static inline void strbuf_puts(struct strbuf *buffer, const char *text)
{
	strbuf_put(buffer, text, strlen(text));
}

/* The contents as a C string, valid until the next change. */
static inline char *strbuf_string(struct strbuf *buffer)
{
	*strbuf_reserve(buffer, 0) = '\0';
	return buffer->data;
}

void strbuf_printf(struct strbuf *buffer, const char *format, ...) PRINTF_LIKE(2);
void strbuf_vprintf(struct strbuf *buffer, const char *format, va_list args)
	__attribute__((format(printf, 2, 0)));
/* In decimal, padded with zeroes to at least min_digits. */
void strbuf_put_uint(struct strbuf *buffer, uint64_t value, int min_digits);
void strbuf_put_hex(struct strbuf *buffer, const void *bytes, size_t size);
