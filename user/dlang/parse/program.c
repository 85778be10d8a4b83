/* Statements, clauses and a whole source. */
#include "base/text.h"
#include "dlang/parse/parser.h"

#define MAX_DESCRIPTIONS 10000

static struct d_syntax *parse_statement(struct d_parser *p);

/* block: "{" {statement} "}" */
static struct d_syntax *parse_block(struct d_parser *p)
{
	struct d_syntax *first = NULL, **tail = &first;

	d_expect(p, "{");
	while (!d_accept(p, "}"))
		for (*tail = parse_statement(p); *tail; tail = &(*tail)->next)
			d_spend(p->compiler, 0);
	return first;
}

/* if: "if" "(" expression ")" statement ["else" statement] */
static struct d_syntax *parse_if(struct d_parser *p)
{
	struct d_syntax *syntax = d_take_syntax(p, D_SYNTAX_IF);

	d_expect(p, "(");
	syntax->left = d_parse_expression(p);
	d_expect(p, ")");
	syntax->right = parse_statement(p);
	if (d_accept(p, "else"))
		syntax->otherwise = parse_statement(p);
	return syntax;
}

/* statement: block | if | [expression] ";", where the last of a block needs no ";" */
static struct d_syntax *parse_statement(struct d_parser *p)
{
	struct d_syntax *list = NULL;

	d_enter_nesting(p);
	if (d_at(p, "{")) {
		list = parse_block(p);
	} else if (d_at(p, "if")) {
		list = parse_if(p);
	} else if (!d_accept(p, ";")) {
		list = d_parse_expression(p);
		if (!d_at(p, "}"))
			d_expect(p, ";");
	}
	d_leave_nesting(p);
	return list;
}

/* description: [[[provider ":"] module ":"] function ":"] name */
static struct d_description *parse_description(struct d_parser *p)
{
	struct d_compiler *c = p->compiler;
	struct d_description *description =
		D_NEW(c, struct d_description, NULL, p->lexer.token.position, p->clause,
		      { "", "", "", "" });
	struct d_lexer start = p->lexer;
	const char *written = d_lexer_description(&p->lexer);
	char *text = arena_strdup(c->arena, written), *colon;
	int field = description->position.source->last_field;

	if (!*text) {
		p->lexer = start;
		d_syntax_error(p, "a probe description or a declaration");
	}
	if (++c->description_count > MAX_DESCRIPTIONS)
		d_fail(c, &description->position, "LIMIT",
		       "a script may have at most %d probe descriptions; use globs for some",
		       MAX_DESCRIPTIONS);
	for (; (colon = strrchr(text, ':')); *colon = '\0') {
		if (!field)
			d_fail(c, &description->position, "PDESC_INVAL",
			       "invalid probe description \"%s\": too many fields", written);
		description->fields[field--] = colon + 1;
	}
	description->fields[field] = text;
	return description;
}

/* clause: description {"," description} ["/" expression "/"] block, which the last may lack */
static void parse_clause(struct d_parser *p)
{
	struct d_compiler *c = p->compiler;
	struct d_clause *clause = D_NEW(c, struct d_clause, p->lexer.token.position);
	struct d_description **tail = &clause->descriptions;

	p->clause = clause;
	clause->number = clause->position.source->library ? 0 : c->clause_count++;
	do {
		*tail = parse_description(p);
		tail = &(*tail)->next;
	} while (d_accept(p, ","));
	if (d_accept(p, "/")) {
		p->in_predicate = true;
		clause->predicate = d_parse_expression(p);
		p->in_predicate = false;
		d_expect(p, "/");
	}
	if (d_at(p, "{"))
		clause->body = parse_block(p);
	else if (p->lexer.token.kind != D_TOKEN_END)
		d_syntax_error(p, "a predicate or actions after the probe description");
	vec_push(&c->items, { .clause = clause });
	p->clause = NULL;
}

/* A description can begin with any word, even "int" or "string". */
static bool at_declaration(struct d_parser *p)
{
	const char *after = p->lexer.next.at + strspn(p->lexer.next.at, "*");
	struct d_token next;

	if (p->lexer.token.kind != D_TOKEN_WORD || (*after && strchr(":-$?.", *after)))
		return false;
	if (d_starts_declaration(p, &p->lexer.token))
		return true;
	next = d_peek(p, 1);
	return (d_token_is_identifier(&next) ||
		(d_token_is(&next, "*") && after == p->lexer.next.at)) &&
	       d_is_kernel_typedef(p, &p->lexer.token);
}

/* program: {clause | declaration} */
void d_parse_source(struct d_compiler *c, struct d_source *source)
{
	struct d_parser p = { .compiler = c };

	d_lexer_init(&p.lexer, c, source);
	if (p.lexer.token.kind == D_TOKEN_END && !c->options->empty && !source->is_included)
		d_fail(c, &p.lexer.token.position, "EMPTY", "empty D program translation unit");
	while (p.lexer.token.kind != D_TOKEN_END) {
		if (!source->library)
			c->user_position = p.lexer.token.position;
		if (d_accept(&p, ";"))
			continue;
		/* A provider's definition is for the build of a program, and means nothing here. */
		if (d_at(&p, "provider") && d_peek(&p, 1).kind == D_TOKEN_WORD)
			d_skip_group(&p, "{", "}");
		else if (at_declaration(&p))
			d_parse_declaration(&p);
		else
			parse_clause(&p);
	}
}

static struct d_parser library_parser(struct d_compiler *c, const char *text)
{
	struct d_parser p = { .compiler = c };

	d_lexer_init(&p.lexer, c, D_NEW(c, struct d_source, NULL, text, D_NAME, true));
	return p;
}

struct d_syntax *d_parse_expression_text(struct d_compiler *c, const char *text)
{
	struct d_parser p = library_parser(c, text);

	return d_parse_expression(&p);
}

struct d_type *d_parse_type_text(struct d_compiler *c, const char *text)
{
	struct d_parser p = library_parser(c, text);

	return d_parse_type_name(&p);
}
