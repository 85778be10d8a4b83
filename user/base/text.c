#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"

size_t utf8_decode(const char *text, size_t size, uint32_t *code_point)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;
	size_t length;
	uint32_t value;

	*code_point = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
		return 0;
	value = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*code_point = value;
	return length;
}

bool is_control_character(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

bool text_is_printable(const char *text, size_t size)
{
	for (size_t at = 0, length; at < size; at += length) {
		uint32_t c;

		length = utf8_decode(text + at, size - at, &c);
		if (!length || (is_control_character(c) && c != '\n' && c != '\t' && c != '\r'))
			return false;
	}
	return true;
}

static void escape(struct strbuf *out, const char *text, size_t size, bool quoted)
{
	for (size_t at = 0, length; at < size; at += length) {
		uint32_t c;

		length = utf8_decode(text + at, size - at, &c);
		if (length && !is_control_character(c)) {
			if (quoted && (c == '"' || c == '\\'))
				strbuf_putc(out, '\\');
			strbuf_put(out, text + at, length);
			continue;
		}
		length = 1;
		if (c == '\n' || c == '\t')
			strbuf_puts(out, c == '\n' ? "\\n" : "\\t");
		else
			strbuf_printf(out, "\\x%02x", (uint8_t)text[at]);
	}
}

void text_escape(struct strbuf *out, const char *text, size_t size)
{
	escape(out, text, size, false);
}

void text_escape_string(struct strbuf *out, const char *text)
{
	escape(out, text, strlen(text), false);
}

void text_quote(struct strbuf *out, const char *text, size_t size)
{
	strbuf_putc(out, '"');
	escape(out, text, size, true);
	strbuf_putc(out, '"');
}

size_t text_width(const char *text, size_t size)
{
	size_t width = 0;

	for (size_t at = 0; at < size; at++) {
		if (text[at] == '\033')
			while (at < size && text[at] != 'm')
				at++;
		else
			width += (text[at] & 0xc0) != 0x80;
	}
	return width;
}

void text_duration(struct strbuf *out, uint64_t nanoseconds)
{
	static const struct {
		const char *name;
		double nanoseconds;
	} units[] = {
		{ "h", 3.6e12 }, { "min", 6e10 }, { "s", 1e9 }, { "ms", 1e6 }, { "us", 1e3 }
	};
	size_t unit = 0;
	double value;

	while (unit + 1 < ARRAY_SIZE(units) && (double)nanoseconds < units[unit].nanoseconds)
		unit++;
	value = (double)nanoseconds / units[unit].nanoseconds;
	strbuf_printf(out, "%.*f %s", value < 10 ? 1 : 0, value, units[unit].name);
}

void text_size(struct strbuf *out, uint64_t bytes)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	double value = (double)bytes / 1024;
	size_t unit = 0;

	if (bytes < 1024) {
		strbuf_printf(out, "%" PRIu64 " byte%s", bytes, plural(bytes));
		return;
	}
	for (; value >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
		value /= 1024;
	strbuf_printf(out, "%.*g %s", value < 1000 ? 3 : 4, value, units[unit]);
}

char *text_trim(char *text)
{
	size_t size = strlen(text);

	while (size && strchr(BLANKS, text[size - 1]))
		text[--size] = '\0';
	return text + strspn(text, BLANKS);
}

int text_read(int fd, const char *path, size_t limit, struct strbuf *text, struct error *error)
{
	AUTO_CLOSE int owned = fd;
	int result = fd < 0			? fd
		     : fcntl(owned, F_SETFL, 0) ? -errno
						: file_read_fd(owned, limit, text);
	AUTO_STRBUF size = {};

	text_size(&size, limit);
	if (result == -EFBIG)
		return error_set(error, EFBIG, "%s is larger than the %s that it may be", path,
				 strbuf_string(&size));
	if (result == -EINVAL)
		return error_set(error, EINVAL, "cannot read %s: it is not a regular file", path);
	if (result)
		return error_set_errno(error, -result, "cannot read %s", path);
	if (strlen(strbuf_string(text)) == text->size)
		return 0;
	error_set(error, EINVAL, "%s is UTF-16, or is not text", path);
	error_hint(error, "save it as UTF-8; a certificate, in PEM form");
	return -EINVAL;
}

size_t edit_distance(const char *a, const char *b)
{
	size_t length = strlen(b);
	AUTO_FREE size_t *row = must_calloc(length + 1, sizeof(*row));

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replace = diagonal + (*a != b[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

bool matches_any(const char *text, const char *globs)
{
	while (text && globs && *globs) {
		int length = (int)strcspn(globs, " ");
		char glob[128];

		snprintf(glob, sizeof(glob), "%.*s", length, globs);
		if (fnmatch(glob, text, 0) == 0)
			return true;
		globs += length + (globs[length] == ' ');
	}
	return false;
}
