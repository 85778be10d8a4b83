#include "dlang/format.h"

#include <ctype.h>

#include "base/strbuf.h"

#define ADDRESS_WIDTH 16

static const char *const letters[] = {
	[D_TAKES_INTEGER] = "cCdiouxXYTP", [D_TAKES_FLOAT] = "eEfFgG", [D_TAKES_TEXT] = "sSI",
	[D_TAKES_ADDRESS] = "aAp",	   [D_TAKES_STACK] = "k",
};

/* Reads one digit string, '*' or '?' into a width or a precision. */
static const char *parse_number(const char **at, int *number)
{
	char *end;

	if (*number != D_UNSPECIFIED)
		return "has more than one width or precision";
	if (!isdigit((unsigned char)**at)) {
		*number = *(*at)++ == '*' ? D_FROM_ARGUMENT : ADDRESS_WIDTH;
		return NULL;
	}
	*number = (int)MIN(strtoul(*at, &end, 10), D_MAX_WIDTH + 1);
	*at = end;
	return *number > D_MAX_WIDTH ? "has a width or precision above " NUMBER_TEXT(D_MAX_WIDTH)
				     : NULL;
}

static const char *parse_modifiers(const char **at, struct d_format *item)
{
	const char *problem = NULL;
	bool dotted = false;

	if ((*at)[strspn(*at, "*.0123456789")] == '$')
		return "uses unsupported positional format (%n$)";
	while (**at && !problem) {
		if (**at == '@') {
			item->aggregated = true;
		} else if (strchr("-+ #'", **at) || (**at == '0' && !dotted)) {
			if (!strchr(item->flags, **at))
				item->flags[strlen(item->flags)] = **at;
		} else if (**at == '.') {
			problem = dotted ? "has more than one '.' specified" : NULL;
			dotted = true;
		} else if (isdigit((unsigned char)**at) || strchr("*?", **at)) {
			problem = parse_number(at, dotted ? &item->precision : &item->width);
			continue;
		} else {
			break;
		}
		++*at;
	}
	return problem;
}

static const char *parse_conversion(const char **at, struct d_format *item)
{
	const char *problem = parse_modifiers(at, item);

	if (problem)
		return problem;
	for (; **at && strchr("hlLjzt", **at) && (*at)[1]; ++*at)
		item->size = **at != 'h' ? 8 : item->size ? 1 : 2;
	item->letter = *(*at)++;
	if (!item->letter)
		return "name expected before end of format string";
	if (item->letter == '%')
		return "cannot be combined with other format flags: %%";
	array_for_each(class, letters) {
		item->takes = class - letters;
		if (strchr(*class, item->letter))
			return NULL;
	}
	return "is undefined";
}

const char *d_format_parse(const char *text, struct arena *arena, struct d_format **format)
{
	for (int number = 1; *text; number++) {
		struct d_format *item = *format = arena_alloc(arena, sizeof(*item));
		AUTO_STRBUF literal = {};
		const char *problem;

		format = &item->next;
		item->width = item->precision = D_UNSPECIFIED;
		for (; *text && (*text != '%' || text[1] == '%'); text += 1 + (*text == '%'))
			strbuf_putc(&literal, *text);
		item->text = arena_strdup(arena, strbuf_string(&literal));
		if (!*text++)
			break;
		problem = parse_conversion(&text, item);
		if (problem)
			return arena_printf(arena, "format conversion #%d %s", number, problem);
	}
	return NULL;
}
