#include "dlang/parse/parser.h"

#include "base/text.h"

#define KEYWORDS                                                                                 \
	"auto break case char const continue default do double else enum extern float for goto " \
	"if inline int long offsetof register restrict return self short signed sizeof static "  \
	"stringof struct switch this translator typedef union unsigned void volatile while xlate"

bool d_has_word(const char *words, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = words; length && (at = strstr(at, word)); at++)
		if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

bool d_token_is(const struct d_token *token, const char *text)
{
	return (token->kind == D_TOKEN_WORD || token->kind == D_TOKEN_PUNCTUATION) &&
	       streq(token->text, text);
}

bool d_token_is_identifier(const struct d_token *token)
{
	return token->kind == D_TOKEN_WORD && !d_has_word(KEYWORDS, token->text);
}

bool d_at(const struct d_parser *p, const char *text)
{
	return d_token_is(&p->lexer.token, text);
}

bool d_accept(struct d_parser *p, const char *text)
{
	if (!d_at(p, text))
		return false;
	d_lexer_advance(&p->lexer);
	return true;
}

void d_syntax_error(struct d_parser *p, const char *expected)
{
	const struct d_token *token = &p->lexer.token;

	if (token->kind == D_TOKEN_END)
		d_fail(p->compiler, &token->position, "SYNTAX",
		       "syntax error near end of input: expected %s", expected);
	if (d_at(p, "#"))
		d_fail(p->compiler, &token->position, "SYNTAX",
		       "syntax error near \"#\": a comment begins with /* or //");
	if (token->kind == D_TOKEN_WORD && matches_any(token->text, "for while do switch goto"))
		d_fail(p->compiler, &token->position, "SYNTAX",
		       "syntax error near \"%s\": D has no loops, jumps or switches", token->text);
	d_fail(p->compiler, &token->position, "SYNTAX", "syntax error near \"%.*s\": expected %s",
	       (int)MIN(p->lexer.next.at - token->position.at, 40), token->position.at, expected);
}

void d_expect(struct d_parser *p, const char *text)
{
	if (!d_accept(p, text))
		d_syntax_error(p, text);
}

const char *d_expect_identifier(struct d_parser *p)
{
	const char *name = p->lexer.token.text;

	if (!d_token_is_identifier(&p->lexer.token))
		d_syntax_error(p, "a name");
	d_lexer_advance(&p->lexer);
	return name;
}

struct d_token d_peek(const struct d_parser *p, int distance)
{
	struct d_lexer ahead = p->lexer;

	while (distance--)
		d_lexer_advance(&ahead);
	return ahead.token;
}

struct d_syntax *d_new_syntax(struct d_parser *p, enum d_syntax_kind kind)
{
	d_spend(p->compiler, 0);
	return D_NEW(p->compiler, struct d_syntax, kind, p->lexer.token.position,
		     .text = p->lexer.token.text);
}

struct d_syntax *d_take_syntax(struct d_parser *p, enum d_syntax_kind kind)
{
	struct d_syntax *syntax = d_new_syntax(p, kind);

	d_lexer_advance(&p->lexer);
	return syntax;
}

void d_skip_group(struct d_parser *p, const char *open, const char *close)
{
	for (int depth = 0; !d_at(p, close) || --depth > 0; d_lexer_advance(&p->lexer)) {
		if (p->lexer.token.kind == D_TOKEN_END)
			d_syntax_error(p, close);
		depth += d_at(p, open);
	}
	d_lexer_advance(&p->lexer);
}

void d_enter_nesting(struct d_parser *p)
{
	if (++p->depth > D_MAX_NESTING)
		d_fail(p->compiler, &p->lexer.token.position, "LIMIT",
		       "nested more than %d deep; use variables for the parts", D_MAX_NESTING);
}

void d_leave_nesting(struct d_parser *p)
{
	p->depth--;
}
