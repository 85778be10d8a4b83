/*
 * Reads an INI file as people save them: with a byte order mark, any line ends, indented keys,
 * comments after a value, quotes around one, lists that go on over indented lines, and long lines.
 */
#pragma once

#include "base/error.h"

struct ini_setting {
	const char *section, *key; /* in lower case, with _ for -; key is NULL for a heading */
	const char *value;	   /* without its comment, and with any quotes */
	int line;
	bool continued; /* it is an indented line that goes on with the last key's value */
};

typedef int ini_visitor(void *context, const struct ini_setting *setting, struct error *error);

/* Stops at the first error, the visitor's too, and puts the path and line before its message. */
int ini_file_read(const char *path, ini_visitor *visit, void *context, struct error *error);

/* Puts the place before an error's message. line and key may be 0 and NULL. */
int ini_file_blame(const char *path, int line, const char *key, struct error *error);
