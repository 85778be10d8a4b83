#include "dlang/parse/source_text.h"

#include <ctype.h>
#include <limits.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* What editors and web pages put in place of D's own characters. */
static const struct {
	uint32_t first, last;
	const char *what;
} lookalikes[] = {
	{ 0xa0, 0xa0, "a no-break space; type a plain space" },
	{ 0xab, 0xab, "a typographic quote; type a plain \"" },
	{ 0x2000, 0x200a, "a typographic space; type a plain space" },
	{ 0x200b, 0x200f, "an invisible character; delete it" },
	{ 0x2010, 0x2015, "a typographic dash; type a plain -" },
	{ 0x2018, 0x201b, "a typographic quote; type a plain '" },
	{ 0x201c, 0x201f, "a typographic quote; type a plain \"" },
	{ 0x202f, 0x202f, "a no-break space; type a plain space" },
	{ 0x2212, 0x2212, "a typographic minus; type a plain -" },
	{ 0x3000, 0x3000, "a typographic space; type a plain space" },
	{ 0xfeff, 0xfeff, "a byte order mark, from files that were joined; delete it" },
};

struct d_position d_source_start(struct d_source *source)
{
	size_t mark = starts_with(source->text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

	return (struct d_position){ source, source->text + mark, source->name, 1 };
}

size_t d_continuation(const char *at)
{
	return starts_with(at, "\\\n") ? 2 : starts_with(at, "\\\r\n") ? 3 : 0;
}

void d_move_to(struct d_position *position, const char *to)
{
	for (; position->at < to; position->at++)
		position->line += *position->at == '\n';
}

static bool begins_line(const struct d_position *position)
{
	const char *start = d_source_start(position->source).at, *at = position->at;

	while (at > start && (at[-1] == ' ' || at[-1] == '\t'))
		at--;
	return at == start || at[-1] == '\n';
}

/* NULL unless one begins there. */
static const char *after_comment(struct d_compiler *c, const struct d_position *position)
{
	const char *at = position->at, *end;

	if (at[0] != '/' || (at[1] != '/' && at[1] != '*'))
		return NULL;
	if (at[1] == '/')
		return strchrnul(at, '\n');
	end = strstr(at + 2, "*/");
	if (!end)
		d_fail(c, position, "SYNTAX", "end-of-file encountered before matching */");
	return end + 2;
}

bool d_skip_space(struct d_compiler *c, struct d_position *position)
{
	for (;;) {
		const char *at = position->at;
		const char *end = isspace((unsigned char)*at) || d_continuation(at)
					  ? at + 1
					  : after_comment(c, position);

		if (!end)
			return *at == '#' && begins_line(position);
		d_move_to(position, end);
	}
}

const char *d_directive_step(struct d_compiler *c, const struct d_position *position)
{
	const char *at = position->at;

	if (starts_with(at, "#!"))
		return strchrnul(at, '\n');
	return after_comment(c, position) ?: at + (d_continuation(at) ?: 1);
}

void d_skip_directive(struct d_compiler *c, struct d_position *position)
{
	const char *at = position->at + 1;
	char *end;
	long line;

	at += strspn(at, " \t");
	at += starts_with(at, "line") ? strlen("line") : 0;
	line = strtol(at, &end, 10);
	while (*position->at && *position->at != '\n')
		d_move_to(position, d_directive_step(c, position));
	if (end == at || end > position->at || line < 0 || line >= INT_MAX / 2)
		return;
	position->line = (int)line - 1;
	if (starts_with(end, " \""))
		position->file = starts_with(end + 2, "<stdin>")
					 ? position->source->name
					 : arena_copy(c->arena, end + 2, strcspn(end + 2, "\"\n"));
}

void d_require_ascii(struct d_compiler *c, const struct d_position *position)
{
	const char *at = position->at,
		   *what = "not ASCII, so it can be only in a string or comment";
	uint32_t point;

	if (isascii(*at))
		return;
	if (!utf8_decode(at, strnlen(at, 4), &point))
		d_fail(c, position, "SYNTAX",
		       "byte 0x%02X is not ASCII or UTF-8; if it is a typographic quote, dash or "
		       "space, type a plain one",
		       (uint8_t)*at);
	array_for_each(lookalike, lookalikes)
		if (point >= lookalike->first && point <= lookalike->last)
			what = lookalike->what;
	d_fail(c, position, "SYNTAX", "U+%04X is %s", point, what);
}
