/*
 * inih tells headings, keys and continuations apart. But it counts no lines for its handler, and
 * takes only 200 bytes of each, so the reader that feeds it keeps the line for the handler.
 */
#include "daemon/ini_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_FILE_SIZE (1 << 20)
#define BLANKS " \t"
#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

struct reading {
	char *rest, *text; /* of the file, and the present line */
	int line;
	ini_visitor *visit;
	void *context;
	struct error *error;
	int result;
	bool continued, understood; /* the present line */
	bool had_key;		    /* in this section */
};

int ini_file_blame(const char *path, int line, const char *key, struct error *error)
{
	AUTO_FREE char *message = must_printf("%s%s%.0d: %s%s%s", path, line ? ":" : "", line,
					      key ?: "", key ? ": " : "", error->message);

	snprintf(error->message, sizeof(error->message), "%s", message);
	return -EINVAL;
}

/* A comment begins with ; or #, after a blank and outside quotes. */
static void cut_comment(char *text)
{
	char *at = text, quote = 0;

	for (; *at; at++) {
		bool at_word = at == text || strchr(BLANKS "=,", at[-1]);

		if (quote ? *at == quote : at_word && strchr("\"'", *at))
			quote = quote ? 0 : *at;
		else if (!quote && strchr(";#", *at) &&
			 (at == text || strchr(BLANKS "]\"'", at[-1])))
			break;
	}
	while (at > text && strchr(BLANKS, at[-1]))
		at--;
	*at = '\0';
}

/* Whether it begins with a key and a sign, as a probe such as ruby:gc-* does not. */
static bool is_assignment(const char *text)
{
	text += strspn(text, KEY_CHARACTERS);
	text += strspn(text, BLANKS);
	return *text == '=' || starts_with(text, ": ");
}

static char *normal_name(const char *name, size_t size)
{
	size_t start = strspn(name, BLANKS);
	char *copy;

	while (size > start && strchr(BLANKS, name[size - 1]))
		size--;
	copy = must_printf("%.*s", (int)(size - MIN(start, size)), name + start);
	for (char *at = copy; *at; at++)
		*at = *at == '-' ? '_' : (char)tolower((unsigned char)*at);
	return copy;
}

static void report(struct reading *r, const char *section, size_t size, const char *key)
{
	AUTO_FREE char *section_name = normal_name(section, size);
	AUTO_FREE char *key_name = key ? normal_name(key, strlen(key)) : NULL;
	const char *value = r->continued || !key ? r->text : r->text + strcspn(r->text, "=:") + 1;

	r->result = r->visit(r->context,
			     &(struct ini_setting){ section_name, key_name,
						    value + strspn(value, BLANKS), r->line,
						    r->continued },
			     r->error);
	r->understood = true;
	r->had_key = key;
}

static char *next_line(char *buffer, int room, void *context)
{
	struct reading *r = context;
	size_t length = strcspn(r->rest, "\r\n");
	char *start, *close;

	if (r->result || !r->understood || !r->rest[0])
		return NULL;
	r->text = r->rest;
	r->rest += length + (starts_with(r->rest + length, "\r\n") ? 2 : r->rest[length] != '\0');
	r->text[length] = '\0';
	r->line++;
	cut_comment(r->text);
	start = r->text + strspn(r->text, BLANKS);
	r->understood = !start[0];
	if (start[0] == '[' || is_assignment(start))
		r->text = start;
	r->continued = r->text != start;
	close = start[0] == '[' ? strchr(start, ']') : NULL;
	if (close && !close[1])
		report(r, start + 1, close - start - 1, NULL);
	/* Later versions of inih skip the lines after one that fills their buffer. */
	snprintf(buffer, room, "%.*s\n", room - 3, r->text);
	return buffer;
}

static int on_value(void *context, const char *section, const char *key, const char *shortened)
{
	struct reading *r = context;

	/* inih takes an indented line for a key if no key has come before it. */
	if (!r->continued || r->had_key)
		report(r, section, strlen(section), key);
	return true;
}

/* It may be a pipe, but one with no writer must not hold up a daemon that reloads. */
static int read_text(const char *path, struct strbuf *text, struct error *error)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	int result =
		fd < 0 || fcntl(fd, F_SETFL, 0) ? -errno : file_read_fd(fd, MAX_FILE_SIZE, text);

	if (result == -EFBIG)
		error_set(error, EFBIG, "%s is larger than the 1 MiB that a configuration may be",
			  path);
	else if (result)
		error_set_errno(error, -result, "cannot read %s", path);
	if (result) {
		error_hint(error, "give --config the path of the daemon's configuration");
	} else if (strlen(strbuf_string(text)) != text->size) {
		result = error_set(error, EINVAL, "%s is UTF-16, or is not text", path);
		error_hint(error, "save it as UTF-8");
	}
	return result;
}

/* What editors, web pages and the joining of files leave in a text, and nobody can see. */
static void remove_invisibles(char *text)
{
	static const struct {
		const char *bytes;
		bool blank;
	} invisibles[] = {
		{ "\xef\xbb\xbf" },   /* a byte order mark */
		{ "\xe2\x80\x8b" },   /* a space with no width */
		{ "\x1a" },	      /* DOS's end of file */
		{ "\xc2\xa0", true }, /* no-break spaces */
		{ "\xe2\x80\xaf", true },
		{ "\f", true },
		{ "\v", true },
	};
	char *to = text;

	while (*text) {
		size_t size = 0;

		array_for_each(each, invisibles) {
			if (size || *text != each->bytes[0] || !starts_with(text, each->bytes))
				continue;
			size = strlen(each->bytes);
			if (each->blank)
				*to++ = ' ';
		}
		if (!size)
			*to++ = *text++;
		text += size;
	}
	*to = '\0';
}

int ini_file_read(const char *path, ini_visitor *visit, void *context, struct error *error)
{
	struct reading r = {
		.visit = visit, .context = context, .error = error, .understood = true
	};
	AUTO_STRBUF text = {};
	int result = read_text(path, &text, error);

	if (result)
		return result;
	remove_invisibles(text.data);
	r.rest = text.data;
	ini_parse_stream(next_line, &r, on_value, &r);
	if (!r.understood) {
		r.result = error_set(error, EINVAL, "'%.60s' is neither [SECTION] nor KEY = VALUE",
				     r.text + strspn(r.text, BLANKS));
		error_hint(error, "a comment begins with ; or #");
	}
	return r.result ? ini_file_blame(path, r.line, NULL, error) : 0;
}
