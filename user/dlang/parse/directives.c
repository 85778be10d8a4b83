/* Lines that begin with #. They are read before the rest, since an option can change any type. */
#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "dlang/parse/source_text.h"

#define MAX_WORDS 16

struct directive {
	struct d_compiler *compiler;
	struct d_position position;
	struct d_position foreign; /* of its first character that is not ASCII, if any */
	char *words[MAX_WORDS + 1];
	size_t count;
};

/* Splits the line into words, without its comments. */
static void split(struct directive *d, const char *end)
{
	char *line = arena_alloc(d->compiler->arena, end - d->position.at + 1), *rest;
	struct d_position position = d->position;

	for (char *to = line; position.at < end; to++) {
		const char *next = d_directive_step(d->compiler, &position);

		*to = next == position.at + 1 ? *position.at : ' ';
		if (!isascii(*to) && !d->foreign.at)
			d->foreign = position;
		d_move_to(&position, next);
	}
	while (d->count < MAX_WORDS &&
	       (d->words[d->count] = strtok_r(d->count ? NULL : line + 1, " \t\r\f\v", &rest)))
		d->count++;
}

static const char *join(const struct directive *d, char *const *words)
{
	const char *text = "";

	for (; *words; words++)
		text = arena_printf(d->compiler->arena, "%s%s%s", text, *text ? " " : "", *words);
	return text;
}

static void set_option(struct directive *d, char *const *words)
{
	struct d_compiler *c = d->compiler;
	char *setting = arena_strdup(c->arena, join(d, words));
	struct error problem;

	setting[strcspn(setting, "#")] = '\0';
	for (size_t end = strlen(setting); end && strchr("; ", setting[end - 1]);)
		setting[--end] = '\0';
	if (!*setting || *setting == '=')
		d_fail(c, &d->position, "PRAGMA_MALFORM",
		       "malformed #pragma option <option>=<val>");
	if (d_option_has_more(setting))
		d_fail(c, &d->position, "PRAGMA_MALFORM",
		       "superfluous arguments specified for #pragma option; give one NAME=VALUE a "
		       "line");
	if (d_option_apply(c->options, setting, D_IN_SCRIPT, &problem))
		d_fail(c, &d->position, "PRAGMA_OPTSET", "failed to set option '%s': %s; %.*s",
		       setting, problem.message, (int)strcspn(problem.hints, "\n"), problem.hints);
}

static void apply_pragma(struct directive *d, char *const *words)
{
	struct d_compiler *c = d->compiler;

	if (*words && strcasecmp(*words, "option") == 0)
		set_option(d, words + 1);
	else if (streq(*words, "error"))
		d_fail(c, &d->position, "PRAGERR", "#error: %s", join(d, words + 1));
	else if (streq(*words, "depends_on") && streq(words[1], "library") &&
		 !d->position.source->is_included)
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

	if (!first || isdigit((unsigned char)*first) || matches_any(first, "line ident"))
		return;
	if (streq(first, "error"))
		apply_pragma(d, d->words);
	if (d->foreign.at && !matches_any(d->words[1], "ident") &&
	    !matches_any(d->words[2], "ident error"))
		d_require_ascii(d->compiler, &d->foreign);
	if (strcasecmp(first, "pragma") != 0)
		d_fail(d->compiler, &d->position, "PRAGCTL_INVAL",
		       "invalid control directive: #%s; give -C to run the C preprocessor, or "
		       "begin "
		       "a comment with /* or //",
		       first);
	if (d->count == 1)
		d_fail(d->compiler, &d->position, "SYNTAX", "#pragma needs something after it");
	if (matches_any(d->words[1], "D d"))
		apply_pragma(d, d->words + 2);
	else if (strcasecmp(d->words[1], "option") == 0)
		d_fail(d->compiler, &d->position, "PRAGMA_MALFORM",
		       "this would be ignored; write #pragma D option");
}

void d_apply_directives(struct d_compiler *c, struct d_source *source)
{
	struct d_position position = d_source_start(source);

	while (*position.at) {
		if (d_skip_space(c, &position)) {
			struct directive directive = { c, position };

			d_skip_directive(c, &position);
			d_spend(c, position.at - directive.position.at);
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
