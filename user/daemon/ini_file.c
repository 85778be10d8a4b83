#include "daemon/ini_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/text.h"

#define MAX_FILE_SIZE (1 << 20)
#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

/* Invisible characters that editors, web pages and the joining of files leave in a text. */
static const char *const replacements[][2] = {
	{ "\xef\xbb\xbf", "" },	 /* byte order mark */
	{ "\xe2\x80\x8b", "" },	 /* zero-width space */
	{ "\x1a", "" },		 /* DOS's end of file */
	{ "\xc2\xa0", " " },	 /* no-break space */
	{ "\xe2\x80\xaf", " " }, /* narrow no-break space */
	{ "\f", " " },		 { "\v", " " }, { "\r\n", "\n" },
};

/* In place, so `to` must not be longer than `from`. */
static void replace(char *text, const char *from, const char *to)
{
	char *out = text;

	while (*text) {
		bool found = starts_with(text, from);

		out = mempcpy(out, found ? to : &(char){ *text }, found ? strlen(to) : 1);
		text += found ? strlen(from) : 1;
	}
	*out = '\0';
}

int ini_file_blame(const char *path, int line, const char *key, struct error *error)
{
	AUTO_FREE char *message = must_printf("%s%s%.0d: %s%s%s", path, line ? ":" : "", line,
					      key ?: "", key ? ": " : "", error->message);

	snprintf(error->message, sizeof(error->message), "%s", message);
	return -EINVAL;
}

/* A comment begins with ; or #, after a blank and outside quotes. */
static char *cut_comment(char *text)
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
	*at = '\0';
	return text;
}

/* Whether it begins with a key and a sign, as a probe such as ruby:gc-* does not. */
static bool is_assignment(const char *text)
{
	text += strspn(text, KEY_CHARACTERS);
	text += strspn(text, BLANKS);
	return *text == '=' || starts_with(text, ": ");
}

static const char *normal_name(char *name)
{
	for (char *at = name; *at; at++)
		*at = *at == '-' ? '_' : (char)tolower((unsigned char)*at);
	return text_trim(name);
}

/* Updates the previous line's setting from this line. False if it is none of the three forms. */
static bool parse_line(char *text, bool indented, struct ini_setting *setting)
{
	char *end = strpbrk(text, text[0] == '[' ? "]" : "=:");

	setting->continued = indented && text[0] != '[' && !is_assignment(text);
	setting->value = text;
	if (setting->continued)
		return setting->key;
	if (!end || (*end == ']' && end[1]))
		return false;
	*end = '\0';
	setting->value = text_trim(end + 1);
	setting->key = text[0] == '[' ? NULL : normal_name(text);
	if (!setting->key)
		setting->section = normal_name(text + 1);
	return true;
}

int ini_file_read(const char *path, ini_visitor *visit, void *context, struct error *error)
{
	/* It may be a pipe, but one with no writer must not hold up a daemon that reloads. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	struct ini_setting setting = { .section = "", .line = 1 };
	AUTO_STRBUF file = {};
	int result = text_read(fd < 0 ? -errno : fd, path, MAX_FILE_SIZE, &file, error);

	if (result) {
		error_hint(error, "give --config the path of the daemon's configuration");
		return result;
	}
	array_for_each(pair, replacements)
		replace(file.data, (*pair)[0], (*pair)[1]);
	for (char *rest = file.data, *line; (line = strsep(&rest, "\r\n")); setting.line++) {
		char *text = text_trim(cut_comment(line));

		if (!text[0])
			continue;
		if (parse_line(text, text != line, &setting)) {
			result = visit(context, &setting, error);
		} else {
			/* It may be the rest of a secret URL that was wrapped, so it is not quoted.
			 */
			result = error_set(error, EINVAL,
					   "the line is neither [SECTION] nor KEY = VALUE");
			error_hint(error, "a comment begins with ; or #");
		}
		if (result)
			return ini_file_blame(path, setting.line, NULL, error);
	}
	return 0;
}
