#include "base/strbuf.h"

#include <stdio.h>

void strbuf_deinit(struct strbuf *buffer)
{
	free(buffer->data);
	*buffer = (struct strbuf){};
}

void strbuf_grow(struct strbuf *buffer, size_t more)
{
	buffer->capacity = MAX(buffer->size + more + 1, MAX(buffer->capacity * 2, 128));
	buffer->data = must_realloc(buffer->data, buffer->capacity, 1);
}

void strbuf_vprintf(struct strbuf *buffer, const char *format, va_list args)
{
	char *end = strbuf_reserve(buffer, 0);
	size_t room = buffer->capacity - buffer->size;
	va_list again;
	int size;

	va_copy(again, args);
	size = vsnprintf(end, room, format, args);
	if (size > 0 && (size_t)size >= room)
		vsnprintf(strbuf_reserve(buffer, size), (size_t)size + 1, format, again);
	va_end(again);
	buffer->size += MAX(size, 0);
}

void strbuf_printf(struct strbuf *buffer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	strbuf_vprintf(buffer, format, args);
	va_end(args);
}

void strbuf_put_uint(struct strbuf *buffer, uint64_t value, int min_digits)
{
	char digits[20];
	size_t at = sizeof(digits);

	do {
		digits[--at] = (char)('0' + value % 10);
		value /= 10;
	} while (at && (--min_digits > 0 || value));
	strbuf_put(buffer, digits + at, sizeof(digits) - at);
}

void strbuf_put_hex(struct strbuf *buffer, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		strbuf_printf(buffer, "%02x", ((const uint8_t *)bytes)[i]);
}
