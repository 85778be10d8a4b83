#include "base/lines.h"

#include <regex.h>

#include "base/strbuf.h"

#define MAX_LINE 1000
#define COLOUR "\033["

void lines_split(const char *text, struct arena *arena, string_vec *lines)
{
	AUTO_STRBUF line = {};

	while (*text) {
		for (line.size = 0; *text && *text != '\n'; text++) {
			size_t digits = strncmp(text, COLOUR, strlen(COLOUR)) == 0
						? strspn(text + strlen(COLOUR), "0123456789;")
						: SIZE_MAX;

			if (digits != SIZE_MAX && text[strlen(COLOUR) + digits] == 'm')
				text += strlen(COLOUR) + digits;
			else if (line.size < MAX_LINE && (*text != '\r' || text[1] != '\n'))
				strbuf_putc(&line, *text);
		}
		text += *text == '\n';
		vec_push(lines, arena_strdup(arena, strbuf_string(&line)));
	}
}

bool line_match(const char *line, const char *pattern, struct arena *arena,
		const char *groups[MAX_LINE_GROUPS])
{
	regmatch_t found[MAX_LINE_GROUPS];
	regex_t compiled;
	bool matched;

	if (regcomp(&compiled, pattern, REG_EXTENDED))
		return false;
	matched = !regexec(&compiled, line, MAX_LINE_GROUPS, found, 0);
	regfree(&compiled);
	for (size_t i = 0; matched && i < MAX_LINE_GROUPS; i++)
		groups[i] = found[i].rm_so < 0 ? NULL
					       : arena_copy(arena, line + found[i].rm_so,
							    found[i].rm_eo - found[i].rm_so);
	return matched;
}
