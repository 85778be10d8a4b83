/* A format string against the values that it is given. */
#include "base/text.h"
#include "dlang/check/check.h"

static const char *const wanted[] = {
	[D_TAKES_INTEGER] = "an integer",
	[D_TAKES_FLOAT] = "float or double",
	[D_TAKES_TEXT] = "char [] or string (or use stringof)",
	[D_TAKES_ADDRESS] = "pointer or integer",
	[D_TAKES_STACK] = "stack",
};

struct walk {
	struct d_compiler *compiler;
	const struct d_syntax *call;
	const struct d_format *item;
	int number; /* of the conversion */
	struct d_node **values;
	uint32_t count, used;
};

struct d_format *d_check_format(struct d_compiler *c, const struct d_syntax *call,
				const struct d_node *text)
{
	struct d_format *format = NULL;
	const char *problem;

	if (text->kind != D_NODE_STRING)
		d_fail_argument(c, "PRINTF_ARG_FMT", call, 0, "string constant", text);
	if (!*text->text && !streq(call->text, "freopen"))
		d_fail(c, &text->position, "PRINTF_FMT_EMPTY", "%s( ) format string is empty",
		       call->text);
	d_spend(c, strlen(text->text) * sizeof(*format) / 2);
	problem = d_format_parse(text->text, c->arena, &format);
	if (problem)
		d_fail(c, &text->position, "SYNTAX", "%s", problem);
	return format;
}

static struct d_node **next_value(struct walk *w, const char *tag, const char *what)
{
	if (w->used == w->count)
		d_fail(w->compiler, NULL, tag,
		       "%s( ) prototype mismatch: conversion #%d (%%%c) is missing a "
		       "corresponding %s argument",
		       w->call->text, w->number, w->item->letter, what);
	return &w->values[w->used++];
}

static _Noreturn void fail_value(struct walk *w, const char *tag, const char *expected,
				 const struct d_node *value)
{
	d_fail(w->compiler, streq(w->call->text, "printa") ? NULL : &value->position, tag,
	       "%s( ) argument #%u is incompatible with conversion #%d (%%%c): expected %s, got %s",
	       w->call->text, w->used + 1, w->number, w->item->letter, expected,
	       d_node_type_name(w->compiler, value));
}

static void take_dynamic(struct walk *w, int number, const char *what)
{
	const struct d_node *value =
		number == D_FROM_ARGUMENT ? *next_value(w, "PRINTF_DYN_PROTO", what) : NULL;

	if (value && value->type->kind != D_INTEGER)
		fail_value(w, "PRINTF_DYN_TYPE", "int", value);
}

static bool accepts(const struct d_format *item, const struct d_node *value)
{
	enum d_type_kind kind = value->type->kind;

	switch (item->takes) {
	case D_TAKES_FLOAT:
		return kind == D_FLOAT;
	case D_TAKES_TEXT:
		return d_is_text(value->type);
	case D_TAKES_STACK:
		return kind == D_STACK || kind == D_USER_STACK;
	default:
		return d_has_scalar(value) || (kind == D_SYMBOL && item->letter == 'a') ||
		       (kind == D_USER_SYMBOL && item->letter == 'A');
	}
}

static void take_value(struct walk *w, bool of_keys)
{
	struct d_node **value = next_value(w, "PRINTF_ARG_PROTO", "value");
	struct d_compiler *c = w->compiler;

	if (!accepts(w->item, *value) ||
	    (of_keys && w->item->takes == D_TAKES_TEXT && (*value)->type->kind != D_STRING))
		fail_value(w, "PRINTF_ARG_TYPE", wanted[w->item->takes], *value);
	/* printa() names a bare address by $target. */
	if (of_keys && w->item->letter == 'A' && c->script->environment.target)
		c->script->names_user_addresses = true;
	if (of_keys)
		return;
	if (w->item->takes == D_TAKES_TEXT)
		*value = d_node_cast(c, *value, c->types->string);
	if (w->item->letter == 'A' && d_is_scalar((*value)->type))
		*value = d_call(c, "uaddr", value, 1);
}

void d_check_conversions(struct d_compiler *c, const struct d_syntax *call,
			 const struct d_format *format, struct d_node **values, uint32_t count)
{
	struct walk w = { c, call, format, 1, values, count };
	bool of_keys = streq(call->text, "printa");

	for (; w.item && w.item->letter; w.item = w.item->next, w.number++) {
		take_dynamic(&w, w.item->width, "\"*\"");
		take_dynamic(&w, w.item->precision, "\".*\"");
		if (!w.item->aggregated)
			take_value(&w, of_keys);
		else if (!of_keys)
			d_fail(c, NULL, "PRINTF_AGG_CONV",
			       "%%@ conversion requires an aggregation and is not for use with "
			       "%s( )",
			       call->text);
		else if (w.item->takes != D_TAKES_INTEGER && w.item->letter != 'p')
			d_fail(c, NULL, "PRINTF_ARG_TYPE",
			       "an aggregation's value is an integer, which conversion #%d (%%@%c) "
			       "does not take",
			       w.number, w.item->letter);
	}
	if (w.used < count && !of_keys)
		d_fail(c, &values[w.used]->position, "PRINTF_ARG_EXTRA",
		       "%s( ) prototype mismatch: only %u arguments required by this format string",
		       call->text, w.used);
}
