/* Lines that begin with #. They are read before the rest, since an option can change any type. */
#include <ctype.h>

#include "base/text.h"
#include "dlang/lexer.h"

#define MAX_WORDS 16

struct directive {
	struct d_compiler *compiler;
	struct d_position position;
	char *words[MAX_WORDS + 1];
	size_t count;
};

/* Splits the line into words, without its comments. */
static void split(struct directive *d, const char *end)
{
	char *line = arena_copy(d->compiler->arena, d->position.at + 1, end - d->position.at - 1);
	char *comment, *rest;

	while ((comment = strstr(line, "/*"))) {
		const char *close = strstr(comment + 2, "*/");

		memset(comment, ' ', close ? (size_t)(close + 2 - comment) : strlen(comment));
	}
	if ((comment = strstr(line, "//")))
		*comment = '\0';
	while (d->count < MAX_WORDS &&
	       (d->words[d->count] = strtok_r(d->count ? NULL : line, " \t\r\n\\", &rest)))
		d->count++;
}

static const char *join(const struct directive *d, char *const *words, const char *between)
{
	const char *text = "";

	for (; *words; words++)
		text = arena_printf(d->compiler->arena, "%s%s%s", text, *text ? between : "",
				    *words);
	return text;
}

static void set_option(struct directive *d, char *const *words)
{
	struct d_compiler *c = d->compiler;
	char *name = arena_strdup(c->arena, join(d, words, " ")), *value = strchr(name, '=');
	const char *problem;

	name[strcspn(name, ";")] = '\0';
	if (value) {
		*value++ = '\0';
		value += strspn(value, " \"");
		value[strcspn(value, "\"")] = '\0';
	}
	if (!*name)
		d_fail(c, &d->position, "PRAGMA_MALFORM",
		       "malformed #pragma option <option>=<val>");
	if (matches_any(name, "*[[:space:]]?*") || matches_any(value, "*[[:space:]][!kKmMgG]*"))
		d_fail(c, &d->position, "PRAGMA_MALFORM",
		       "superfluous arguments specified for #pragma option");
	name[strcspn(name, " ")] = '\0';
	problem = d_option_set(c->options, name, value, D_IN_SCRIPT);
	if (problem)
		d_fail(c, &d->position, "PRAGMA_OPTSET", "failed to set option '%s' to '%s': %s",
		       name, value ?: "1", problem);
}

static void apply_pragma(struct directive *d, char *const *words)
{
	struct d_compiler *c = d->compiler;

	if (streq(*words, "option"))
		set_option(d, words + 1);
	else if (streq(*words, "error"))
		d_fail(c, &d->position, "PRAGERR", "#error: %s", join(d, words + 1, " "));
	else if (streq(*words, "depends_on") && streq(words[1], "library"))
		d_fail(c, &d->position, "PRAGMA_DEPEND",
		       "main program may not explicitly depend on a library");
	else if (matches_any(*words, "attributes binding") && !(words[1] && words[2]))
		d_fail(c, &d->position, "PRAGMA_MALFORM", "malformed #pragma %s <%s> <ident>",
		       *words, *words);
	else if (streq(*words, "attributes") && !matches_any(words[1], "?*/?*/?*"))
		d_fail(c, &d->position, "PRAGMA_INVAL",
		       "invalid attributes specified by #pragma attributes");
	else if (!matches_any(*words, "attributes binding depends_on ident line"))
		d_fail(c, &d->position, "PRAGMA_INVAL", "invalid #pragma D directive: %s",
		       *words ?: "");
}

static void apply(struct directive *d)
{
	const char *first = d->words[0];

	if (!first || isdigit((unsigned char)*first) || *first == '!' ||
	    matches_any(first, "line ident"))
		return;
	if (streq(first, "error"))
		apply_pragma(d, d->words);
	if (!streq(first, "pragma"))
		d_fail(d->compiler, &d->position, "PRAGCTL_INVAL",
		       "invalid control directive: #%s; give -C to run the C preprocessor", first);
	if (d->count == 1)
		d_fail(d->compiler, &d->position, "SYNTAX", "#pragma needs something after it");
	if (matches_any(d->words[1], "D d"))
		apply_pragma(d, d->words + 2);
}

void d_apply_directives(struct d_compiler *c, struct d_source *source)
{
	struct d_position position = d_source_start(source);

	while (*position.at) {
		if (d_skip_space(c, &position)) {
			struct directive directive = { c, position };

			d_skip_directive(c, &position);
			split(&directive, position.at);
			apply(&directive);
		} else if (*position.at == '"' || *position.at == '\'') {
			char quote = *position.at++;

			while (*position.at && *position.at != '\n' && *position.at++ != quote)
				position.at += position.at[-1] == '\\' && *position.at > '\r';
		} else if (*position.at) {
			position.at++;
		}
	}
}
