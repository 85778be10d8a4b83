/* Strings, and how to put a target's bytes on a terminal so that they stay text. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

#define BLANKS " \t"

/* The length of the valid UTF-8 sequence at text, or 0. */
size_t utf8_decode(const char *text, size_t size, uint32_t *code_point);

/* Whether a terminal may act on a character: controls, and marks that reorder or break lines. */
bool is_control_character(uint32_t code_point);

/* Whether the bytes are UTF-8 with no controls but tabs and line ends. */
bool text_is_printable(const char *text, size_t size);

/* Appends text with controls and invalid bytes as \n, \t or \xNN. */
void text_escape(struct strbuf *out, const char *text, size_t size);
void text_escape_string(struct strbuf *out, const char *text);
/* The same between double quotes, with quotes and backslashes escaped too. */
void text_quote(struct strbuf *out, const char *text, size_t size);

/* The columns that escaped text takes. Colour sequences take none. */
size_t text_width(const char *text, size_t size);

/* "1.2 ms", "40 s" */
void text_duration(struct strbuf *out, uint64_t nanoseconds);
/* "12 bytes", "8 MiB" */
void text_size(struct strbuf *out, uint64_t bytes);

/* Cuts the blanks from the end of a text, and returns its first character that is not one. */
char *text_trim(char *text);
/* Reads a text file that a person wrote, and closes fd, which may be -errno from opening it. */
int text_read(int fd, const char *path, size_t limit, struct strbuf *text, struct error *error);

size_t edit_distance(const char *a, const char *b);

static inline bool streq(const char *a, const char *b)
{
	return a && b && strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* Whether text matches one of the globs, which are separated by spaces. Either may be NULL. */
bool matches_any(const char *text, const char *globs);
