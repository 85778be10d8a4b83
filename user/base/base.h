/*
 * Small things that every module uses: scope-based cleanup and allocation.
 *
 * The allocators never return NULL; they abort. Every size that comes from a target is bounded
 * before it gets here, and the target outlives the tracer's death unharmed.
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define array_for_each(item, array) \
	for (typeof((array)[0]) *item = (array); item < (array) + ARRAY_SIZE(array); item++)

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_fd)

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* Moves a descriptor out of an AUTO_CLOSE variable. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

void *must_calloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *must_realloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *must_strdup(const char *text) __attribute__((returns_nonnull));
char *must_printf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
char *must_vprintf(const char *format, va_list args)
	__attribute__((returns_nonnull, format(printf, 1, 0)));

/* In a PRINTF_LIKE function: the text that its arguments make, for the caller to free. */
#define FORMAT_ARGUMENTS(format)                              \
	({                                                    \
		va_list args;                                 \
		va_start(args, format);                       \
		char *formatted = must_vprintf(format, args); \
		va_end(args);                                 \
		formatted;                                    \
	})
