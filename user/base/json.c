#include "base/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"

#define LARGEST_EXACT (1ULL << 53)

static void begin_value(struct strbuf *out, const char *name)
{
	int last = out->size ? out->data[out->size - 1] : '\n';

	if (last != '{' && last != '[' && last != ':' && last != '\n')
		strbuf_putc(out, ',');
	if (name) {
		strbuf_putc(out, '"');
		strbuf_puts(out, name);
		strbuf_put(out, "\":", 2);
	}
}

void json_open(struct strbuf *out, const char *name, char bracket)
{
	begin_value(out, name);
	strbuf_putc(out, bracket);
}

void json_close(struct strbuf *out, char bracket)
{
	strbuf_putc(out, bracket);
}

void json_end_record(struct strbuf *out)
{
	strbuf_put(out, "}\n", 2);
}

void json_name(struct strbuf *out, const char *name)
{
	json_string(out, NULL, name);
	strbuf_putc(out, ':');
}

void json_null(struct strbuf *out, const char *name)
{
	begin_value(out, name);
	strbuf_puts(out, "null");
}

void json_bool(struct strbuf *out, const char *name, bool value)
{
	begin_value(out, name);
	strbuf_puts(out, value ? "true" : "false");
}

/* Writes the character at text, which is not plain ASCII, and returns its length. */
static size_t put_special(struct strbuf *out, const char *text, size_t size)
{
	uint32_t c;
	size_t length = utf8_decode(text, size, &c);

	if (!length)
		strbuf_puts(out, "\\ufffd");
	else if (c == '"' || c == '\\')
		strbuf_printf(out, "\\%c", (char)c);
	else if (c == '\n' || c == '\t')
		strbuf_puts(out, c == '\n' ? "\\n" : "\\t");
	else if (is_control_character(c))
		strbuf_printf(out, "\\u%04x", c);
	else
		strbuf_put(out, text, length);
	return MAX(length, 1);
}

void json_bytes(struct strbuf *out, const char *name, const char *text, size_t size)
{
	json_open(out, name, '"');
	for (size_t at = 0; at < size;) {
		size_t plain = at;

		while (plain < size && text[plain] >= ' ' && text[plain] < 0x7f &&
		       text[plain] != '"' && text[plain] != '\\')
			plain++;
		strbuf_put(out, text + at, plain - at);
		at = plain < size ? plain + put_special(out, text + plain, size - plain) : size;
	}
	strbuf_putc(out, '"');
}

void json_string(struct strbuf *out, const char *name, const char *text)
{
	if (text)
		json_bytes(out, name, text, strlen(text));
	else
		json_null(out, name);
}

static void put_integer(struct strbuf *out, const char *name, uint64_t magnitude, bool negative)
{
	begin_value(out, name);
	if (magnitude > LARGEST_EXACT)
		strbuf_putc(out, '"');
	if (negative)
		strbuf_putc(out, '-');
	strbuf_put_uint(out, magnitude, 1);
	if (magnitude > LARGEST_EXACT)
		strbuf_putc(out, '"');
}

void json_int(struct strbuf *out, const char *name, int64_t value)
{
	put_integer(out, name, value < 0 ? -(uint64_t)value : (uint64_t)value, value < 0);
}

void json_uint(struct strbuf *out, const char *name, uint64_t value)
{
	put_integer(out, name, value, false);
}

void json_nonzero(struct strbuf *out, const char *name, uint64_t value)
{
	if (value)
		json_uint(out, name, value);
	else
		json_null(out, name);
}

void json_hex(struct strbuf *out, const char *name, uint64_t value)
{
	begin_value(out, name);
	strbuf_printf(out, "\"0x%" PRIx64 "\"", value);
}

void format_float(struct strbuf *out, double value, bool single_precision)
{
	char text[32];

	if (!isfinite(value)) {
		strbuf_puts(out, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
		return;
	}
	for (int digits = single_precision ? 6 : 15; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if (single_precision ? strtof(text, NULL) == (float)value
				     : strtod(text, NULL) == value)
			break;
	}
	strbuf_puts(out, text);
}

void json_float(struct strbuf *out, const char *name, double value, bool single_precision)
{
	const char *quote = isfinite(value) ? "" : "\"";

	begin_value(out, name);
	strbuf_puts(out, quote);
	format_float(out, value, single_precision);
	strbuf_puts(out, quote);
}

void json_time(struct strbuf *out, const char *name, uint64_t time)
{
	static __thread time_t formatted_second;
	static __thread char formatted[32];
	time_t second = (time_t)(time / NS_PER_SECOND);
	struct tm parts;

	if (!formatted[0] || second != formatted_second) {
		strftime(formatted, sizeof(formatted), "%Y-%m-%dT%H:%M:%S.",
			 gmtime_r(&second, &parts));
		formatted_second = second;
	}
	json_open(out, name, '"');
	strbuf_puts(out, formatted);
	strbuf_put_uint(out, time % NS_PER_SECOND, 9);
	strbuf_put(out, "Z\"", 2);
}
