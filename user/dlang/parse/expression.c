/* Expressions, by C's precedence. */
#include "base/text.h"
#include "dlang/parse/parser.h"

static const struct {
	const char *text;
	int precedence;
} operators[D_OPERATORS] = {
	[D_OP_OR] = { "||", 1 },	 [D_OP_XOR] = { "^^", 2 },
	[D_OP_AND] = { "&&", 3 },	 [D_OP_BIT_OR] = { "|", 4 },
	[D_OP_BIT_XOR] = { "^", 5 },	 [D_OP_BIT_AND] = { "&", 6 },
	[D_OP_EQ] = { "==", 7 },	 [D_OP_NE] = { "!=", 7 },
	[D_OP_LT] = { "<", 8 },		 [D_OP_LE] = { "<=", 8 },
	[D_OP_GT] = { ">", 8 },		 [D_OP_GE] = { ">=", 8 },
	[D_OP_SHIFT_LEFT] = { "<<", 9 }, [D_OP_SHIFT_RIGHT] = { ">>", 9 },
	[D_OP_ADD] = { "+", 10 },	 [D_OP_SUBTRACT] = { "-", 10 },
	[D_OP_MULTIPLY] = { "*", 11 },	 [D_OP_DIVIDE] = { "/", 11 },
	[D_OP_REMAINDER] = { "%", 11 },
};

static struct d_syntax *parse_unary(struct d_parser *p);

static bool at_one_of(const struct d_token *token, const char *marks)
{
	return token->kind == D_TOKEN_PUNCTUATION && !token->text[1] && strchr(marks, *token->text);
}

/* The operator that the current token is, once `suffix` has been taken off it. */
static enum d_operator current_operator(const struct d_parser *p, const char *suffix)
{
	const struct d_token *token = &p->lexer.token;

	for (int op = D_OP_NONE + 1; token->kind == D_TOKEN_PUNCTUATION && op < D_OPERATORS; op++)
		if (starts_with(token->text, operators[op].text) &&
		    streq(token->text + strlen(operators[op].text), suffix))
			return op;
	return D_OP_NONE;
}

static void note_store(struct d_parser *p, struct d_syntax *store)
{
	const struct d_syntax *target =
		store->left->kind == D_SYNTAX_INDEX ? store->left->left : store->left;
	struct map *stores = &p->compiler->first_stores[target->scope];
	struct d_first_store *first;

	if (target->kind != D_SYNTAX_NAME || !p->clause)
		return;
	first = map_get(stores, target->text, strlen(target->text));
	if (!first)
		map_put(stores, target->text, strlen(target->text),
			D_NEW(p->compiler, struct d_first_store, store, p->clause));
}

/* Makes the current ++ or -- an assignment, once its operand is known. */
static struct d_syntax *new_step(struct d_parser *p)
{
	struct d_syntax *step = d_new_syntax(p, D_SYNTAX_ASSIGN);

	step->op = d_at(p, "++") ? D_OP_ADD : D_OP_SUBTRACT;
	step->right = d_new_syntax(p, D_SYNTAX_INTEGER);
	step->right->value = 1;
	step->right->type = p->compiler->types->int_type;
	d_lexer_advance(&p->lexer);
	return step;
}

/* list: [assignment {"," assignment}] close */
static void parse_list(struct d_parser *p, struct d_syntax *owner, const char *close)
{
	struct d_syntax **tail = &owner->list;

	d_lexer_advance(&p->lexer);
	if (streq(close, ")") && d_accept(p, close))
		return;
	do {
		*tail = d_parse_assignment(p);
		tail = &(*tail)->next;
		owner->count++;
	} while (d_accept(p, ","));
	d_expect(p, close);
}

/* Whether what follows the current "(" is a type. It asks the kernel only if nothing else fits. */
static bool at_type_in_parentheses(struct d_parser *p, bool in_sizeof)
{
	struct d_token word = d_peek(p, 1), after;
	struct d_compiler *c = p->compiler;
	int distance = 2;

	if (!d_at(p, "(") || d_token_is(&word, "self") || d_token_is(&word, "this"))
		return false;
	if (d_starts_declaration(p, &word))
		return true;
	if (!d_token_is_identifier(&word))
		return false;
	while (after = d_peek(p, distance), d_token_is(&after, "*") && distance < 8)
		distance++;
	if (!d_token_is(&after, ")"))
		return false;
	after = d_peek(p, distance + 1);
	if (distance == 2 && !in_sizeof && after.kind == D_TOKEN_PUNCTUATION &&
	    !at_one_of(&after, "(!~-+*&"))
		return false;
	if (distance == 2 &&
	    (d_name_find(&c->names[D_GLOBAL], word.text) ||
	     d_name_find(&c->first_stores[D_GLOBAL], word.text) ||
	     matches_any(word.text, "arg[0-9] $*") || d_library_load(c, word.text)))
		return false;
	return distance > 2 || d_is_kernel_typedef(p, &word);
}

static struct d_type *parse_type_between(struct d_parser *p, const char *open, const char *close)
{
	struct d_type *type;

	d_expect(p, open);
	type = d_parse_type_name(p);
	d_expect(p, close);
	return type;
}

/* offsetof: "offsetof" "(" type "," name ")" */
static struct d_syntax *parse_offsetof(struct d_parser *p)
{
	struct d_syntax *syntax = d_take_syntax(p, D_SYNTAX_OFFSETOF);

	syntax->type = parse_type_between(p, "(", ",");
	syntax->text = d_expect_identifier(p);
	d_expect(p, ")");
	return syntax;
}

/* xlate: "xlate" "<" type ">" "(" expression ")" */
static struct d_syntax *parse_xlate(struct d_parser *p)
{
	struct d_syntax *syntax = d_take_syntax(p, D_SYNTAX_XLATE);

	syntax->type = parse_type_between(p, "<", ">");
	d_expect(p, "(");
	syntax->left = d_parse_expression(p);
	d_expect(p, ")");
	return syntax;
}

/* name: [("self" | "this") "->"] identifier | identifier "(" list */
static struct d_syntax *parse_name(struct d_parser *p)
{
	struct d_syntax *syntax = d_new_syntax(p, D_SYNTAX_NAME);

	syntax->scope = d_accept(p, "self") ? D_THREAD : d_accept(p, "this") ? D_CLAUSE : D_GLOBAL;
	if (syntax->scope != D_GLOBAL)
		d_expect(p, "->");
	else if (!d_token_is_identifier(&p->lexer.token))
		d_syntax_error(p, "an expression");
	syntax->text = d_expect_identifier(p);
	p->uses_args |= streq(syntax->text, "args");
	if (p->clause && starts_with(syntax->text, "copyin"))
		p->clause->copies_in = true;
	if (strchr(syntax->text, '`')) {
		syntax->kind = D_SYNTAX_KERNEL_SYMBOL;
		syntax->text = strchr(syntax->text, '`') + 1;
	} else if (syntax->scope == D_GLOBAL && d_at(p, "(")) {
		syntax->kind = D_SYNTAX_CALL;
		parse_list(p, syntax, ")");
	}
	return syntax;
}

/*
 * primary: integer | string {string} | aggregation | name | offsetof | xlate
 *        | "(" expression ")"
 */
static struct d_syntax *parse_primary(struct d_parser *p)
{
	const struct d_token *token = &p->lexer.token;
	struct d_syntax *syntax;

	if (d_accept(p, "(")) {
		syntax = d_parse_expression(p);
		d_expect(p, ")");
		return syntax;
	}
	if (d_at(p, "offsetof"))
		return parse_offsetof(p);
	if (d_at(p, "xlate"))
		return parse_xlate(p);
	if (token->kind < D_TOKEN_AGGREGATION || token->kind > D_TOKEN_STRING)
		return parse_name(p);
	syntax = d_new_syntax(p, token->kind == D_TOKEN_INTEGER	 ? D_SYNTAX_INTEGER
				 : token->kind == D_TOKEN_STRING ? D_SYNTAX_STRING
								 : D_SYNTAX_AGGREGATION);
	syntax->value = token->value;
	syntax->type = token->type;
	d_lexer_advance(&p->lexer);
	while (syntax->kind == D_SYNTAX_STRING && token->kind == D_TOKEN_STRING) {
		size_t length = strlen(syntax->text) + strlen(token->text);
		char *joined = arena_alloc(p->compiler->arena, length + 1);

		stpcpy(stpcpy(joined, syntax->text), token->text);
		syntax->text = joined;
		d_spend(p->compiler, length);
		d_lexer_advance(&p->lexer);
	}
	return syntax;
}

/* postfix: primary {"[" list | ("." | "->") word | "++" | "--"} */
static struct d_syntax *parse_postfix(struct d_parser *p)
{
	struct d_syntax *syntax = parse_primary(p), *outer;

	for (;; syntax = outer) {
		if (d_at(p, "[")) {
			outer = d_new_syntax(p, D_SYNTAX_INDEX);
			outer->left = syntax;
			parse_list(p, outer, "]");
		} else if (d_at(p, ".") || d_at(p, "->")) {
			bool arrow = d_at(p, "->");

			d_lexer_advance(&p->lexer);
			if (p->lexer.token.kind != D_TOKEN_WORD)
				d_syntax_error(p, "a member's name");
			outer = d_take_syntax(p, D_SYNTAX_MEMBER);
			outer->left = syntax;
			outer->arrow = arrow;
			if (p->clause && syntax->kind == D_SYNTAX_INDEX &&
			    streq(syntax->left->text, "args"))
				p->clause->follows_arguments = true;
		} else if (d_at(p, "++") || d_at(p, "--")) {
			outer = new_step(p);
			outer->left = syntax;
			outer->postfix = true;
			note_store(p, outer);
		} else {
			return syntax;
		}
	}
}

/*
 * unary: postfix | ("++" | "--" | "&" | "*" | "+" | "-" | "~" | "!" | "sizeof" | "stringof") unary
 *      | "sizeof" "(" type ")" | "(" type ")" unary
 */
static struct d_syntax *parse_unary(struct d_parser *p)
{
	struct d_syntax *syntax;

	d_enter_nesting(p);
	if (d_at(p, "++") || d_at(p, "--")) {
		syntax = new_step(p);
		syntax->left = parse_unary(p);
		note_store(p, syntax);
	} else if (at_one_of(&p->lexer.token, "&*+-~!") || d_at(p, "sizeof") ||
		   d_at(p, "stringof")) {
		syntax = d_take_syntax(p, d_at(p, "sizeof")	? D_SYNTAX_SIZEOF
					  : d_at(p, "stringof") ? D_SYNTAX_STRINGOF
								: D_SYNTAX_UNARY);
		if (syntax->kind == D_SYNTAX_SIZEOF && d_at(p, "(") &&
		    at_type_in_parentheses(p, true))
			syntax->type = parse_type_between(p, "(", ")");
		else
			syntax->left = parse_unary(p);
	} else if (d_at(p, "(") && at_type_in_parentheses(p, false)) {
		syntax = d_new_syntax(p, D_SYNTAX_CAST);
		syntax->type = parse_type_between(p, "(", ")");
		syntax->left = parse_unary(p);
	} else {
		syntax = parse_postfix(p);
	}
	d_leave_nesting(p);
	return syntax;
}

static bool at_end_of_predicate(const struct d_parser *p)
{
	struct d_token after;

	if (!p->in_predicate || !d_at(p, "/"))
		return false;
	after = d_peek(p, 1);
	return after.kind == D_TOKEN_END || at_one_of(&after, "{;");
}

/* binary: unary {operator binary}, by precedence */
static struct d_syntax *parse_binary(struct d_parser *p, int lowest)
{
	struct d_syntax *left = parse_unary(p);
	enum d_operator op;

	while ((op = current_operator(p, "")) && operators[op].precedence >= lowest &&
	       !at_end_of_predicate(p)) {
		struct d_syntax *binary = d_take_syntax(p, D_SYNTAX_BINARY);

		binary->op = op;
		binary->left = left;
		binary->right = parse_binary(p, operators[op].precedence + 1);
		left = binary;
	}
	return left;
}

/* conditional: binary ["?" expression ":" assignment] */
struct d_syntax *d_parse_conditional(struct d_parser *p)
{
	struct d_syntax *condition = parse_binary(p, 0), *syntax;

	if (!d_at(p, "?"))
		return condition;
	syntax = d_take_syntax(p, D_SYNTAX_CONDITIONAL);
	d_enter_nesting(p);
	syntax->left = condition;
	syntax->right = d_parse_expression(p);
	d_expect(p, ":");
	syntax->otherwise = d_parse_assignment(p);
	d_leave_nesting(p);
	return syntax;
}

/* assignment: conditional [("=" | operator "=") assignment] */
struct d_syntax *d_parse_assignment(struct d_parser *p)
{
	struct d_syntax *left = d_parse_conditional(p), *syntax;
	enum d_operator op = current_operator(p, "=");

	if (!d_at(p, "=") && op < D_OP_BIT_OR)
		return left;
	syntax = d_take_syntax(p, D_SYNTAX_ASSIGN);
	d_enter_nesting(p);
	syntax->op = op;
	syntax->left = left;
	syntax->right = d_parse_assignment(p);
	d_leave_nesting(p);
	note_store(p, syntax);
	return syntax;
}

/* expression: assignment {"," assignment} */
struct d_syntax *d_parse_expression(struct d_parser *p)
{
	struct d_syntax *left = d_parse_assignment(p);

	while (d_at(p, ",")) {
		struct d_syntax *comma = d_take_syntax(p, D_SYNTAX_COMMA);

		comma->left = left;
		comma->right = d_parse_assignment(p);
		left = comma;
	}
	return left;
}
