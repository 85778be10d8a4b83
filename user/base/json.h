/*
 * The JSON writer. Its output is valid UTF-8 whatever bytes go in: each invalid one becomes U+FFFD.
 * Every function takes the member's name, which is NULL inside an array and at the top.
 */
#pragma once

#include "base/strbuf.h"

void json_open(struct strbuf *out, const char *name, char bracket);
void json_close(struct strbuf *out, char bracket);
/* Closes a top-level object and ends its line. */
void json_end_record(struct strbuf *out);

/* Names the next value, whose own name is then NULL, by a text that needs escaping. */
void json_name(struct strbuf *out, const char *name);

void json_null(struct strbuf *out, const char *name);
void json_bool(struct strbuf *out, const char *name, bool value);
void json_bytes(struct strbuf *out, const char *name, const char *text, size_t size);
/* NULL gives null. */
void json_string(struct strbuf *out, const char *name, const char *text);
/* Beyond 2^53, where a double loses digits, these two write a string. */
void json_int(struct strbuf *out, const char *name, int64_t value);
void json_uint(struct strbuf *out, const char *name, uint64_t value);
/* 0 gives null. */
void json_nonzero(struct strbuf *out, const char *name, uint64_t value);
void json_hex(struct strbuf *out, const char *name, uint64_t value);
/* NaN and the infinities are strings. */
void json_float(struct strbuf *out, const char *name, double value, bool single_precision);
/* RFC 3339 in UTC, from nanoseconds since 1970. */
void json_time(struct strbuf *out, const char *name, uint64_t time);

/* The fewest digits that read back as the same number. */
void format_float(struct strbuf *out, double value, bool single_precision);
