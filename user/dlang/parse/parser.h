/* Recursive descent over D's grammar, which is written above each function. */
#pragma once

#include "dlang/parse/lexer.h"

struct d_parser {
	struct d_lexer lexer;
	struct d_compiler *compiler;
	struct d_clause *clause; /* or NULL */
	bool in_predicate;
	bool uses_args; /* so far, in this source */
	int depth;
};

/* program.c */

void d_parse_source(struct d_compiler *c, struct d_source *source);
/* These two parse text of the library's kind. */
struct d_syntax *d_parse_expression_text(struct d_compiler *c, const char *text);
struct d_type *d_parse_type_text(struct d_compiler *c, const char *text);

/* expression.c */

struct d_syntax *d_parse_expression(struct d_parser *p);
struct d_syntax *d_parse_assignment(struct d_parser *p);
struct d_syntax *d_parse_conditional(struct d_parser *p);

/* declaration.c */

/* Whether a word is a keyword of declarations, or a type that is not the kernel's. */
bool d_starts_declaration(struct d_parser *p, const struct d_token *token);
/* Whether it is one of the kernel's typedefs, which is slow to find out. */
bool d_is_kernel_typedef(struct d_parser *p, const struct d_token *token);
struct d_type *d_parse_type_name(struct d_parser *p);
void d_parse_declaration(struct d_parser *p);

/* parser.c */

/* Whether a word is one of those that spaces separate. It is much faster than matches_any(). */
bool d_has_word(const char *words, const char *word);

bool d_token_is(const struct d_token *token, const char *text);
bool d_token_is_identifier(const struct d_token *token);
bool d_at(const struct d_parser *p, const char *text);
bool d_accept(struct d_parser *p, const char *text);
void d_expect(struct d_parser *p, const char *text);
const char *d_expect_identifier(struct d_parser *p);
/* The token that is that many after the current one. */
struct d_token d_peek(const struct d_parser *p, int distance);
_Noreturn void d_syntax_error(struct d_parser *p, const char *expected);
struct d_syntax *d_new_syntax(struct d_parser *p, enum d_syntax_kind kind);
/* The same, and moves past the token. */
struct d_syntax *d_take_syntax(struct d_parser *p, enum d_syntax_kind kind);
/* Moves past the first `open` and the `close` that pairs with it. */
void d_skip_group(struct d_parser *p, const char *open, const char *close);
/* Every recursive rule calls these, so that a script cannot overflow our stack. */
void d_enter_nesting(struct d_parser *p);
void d_leave_nesting(struct d_parser *p);
